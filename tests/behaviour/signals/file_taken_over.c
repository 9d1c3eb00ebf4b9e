// A file that signals a thread is that thread's alone, until another process makes itself the owner.
#include "tests/behaviour/harness.h"

static int ends[2], number;

static void expect_signal(void) {
  const sigset_t set = only(number ? number : SIGIO);
  CHECK_OK(sigtimedwait(&set, NULL, &(struct timespec){10, 0}));
}

static void take_over(void) {
  CHECK_0(fcntl(ends[0], F_SETOWN, getpid()));
  put(ends[1], "x");
  expect_signal();
}

static void write_and_see_nothing(void) {
  put(ends[1], "x");
  AWAIT(!is_pending(number ? number : SIGIO));
}

static void own(void) {
  CHECK_0(pipe(ends));
  CHECK_0(fcntl(ends[0], F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, gettid()}));
  CHECK_0(fcntl(ends[0], F_SETSIG, number) || fcntl(ends[0], F_SETFL, O_ASYNC));
  join(spawn(write_and_see_nothing));
  expect_signal();
  const pid_t child = fork_child(take_over);
  CHECK_SUCCEEDS(child);
  CHECK_NE(fcntl(ends[0], F_GETOWN), gettid());
}

int main(void) {
  block_all_signals();
  on_new_and_main_thread(own);
  number = SIGRTMIN;
  on_new_and_main_thread(own);
}
