// Timers and files that signal other threads go on after an exec that fails, and do not reach a new program.
#include "tests/behaviour/harness.h"

static int pipes[2][2];
static atomic_int ready, ticks, reads;

static void own(long index) {
  sigset_t set = only(SIGIO);
  sigaddset(&set, SIGRTMIN);
  timer_t timer;
  struct sigevent event = {
      .sigev_notify = SIGEV_THREAD_ID, .sigev_signo = SIGRTMIN, ._sigev_un._tid = gettid()};
  CHECK_0(pthread_sigmask(SIG_BLOCK, &set, NULL) || timer_create(CLOCK_MONOTONIC, &event, &timer));
  CHECK_0(timer_settime(timer, 0, &(struct itimerspec){{0, 500000}, {0, 500000}}, NULL));
  CHECK_0(fcntl(pipes[index][0], F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, gettid()}));
  CHECK_0(fcntl(pipes[index][0], F_SETFL, O_ASYNC));
  for (++ready;;) ++*(TEMP_FAILURE_RETRY(sigwaitinfo(&set, NULL)) == SIGIO ? &reads : &ticks);
}

static void write_to_both(void) {
  for (int i = 0; i < 2; i++) put(100 + i, "x");
}

static void start_and_fail_to_exec(void) {
  for (int i = 0; i < 2; i++) {
    CHECK_0(pipe(pipes[i]));
    CHECK_OK(dup2(pipes[i][1], 100 + i));
    spawn_with(own, i);
  }
  AWAIT(ready == 2);
  CHECK_FAILS(execl("/missing", "missing", NULL), ENOENT);
  write_to_both();
  ticks = 0;
  AWAIT(reads == 2 && ticks > 10);
}

int main(int count, char** arguments) {
  if (count > 1) {
    write_to_both();
    start_runtime();
    settle();
    return 0;
  }
  start_and_fail_to_exec();
  CHECK_0(execl(arguments[0], arguments[0], "again", NULL));
}
