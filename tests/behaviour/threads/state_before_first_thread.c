// What the main thread has set going by its first pthread_create goes on. STATE says what that is.
#include <linux/perf_event.h>

#include "tests/behaviour/harness.h"

static void cpu_timer(void) {
  timer_t timer;
  CHECK_0(timer_create(CLOCK_THREAD_CPUTIME_ID, NULL, &timer));
  if (access("/proc/self/timers", R_OK)) skip("the kernel does not list timers");
  start_runtime();
  CHECK_0(timer_settime(timer, 0, &(struct itimerspec){.it_value = {0, 5000000}}, NULL));
  for (const long give_up = now_ms() + 15000; !signals_seen;) CHECK_LE(now_ms(), give_up);
}

static void counter(void) {
  struct perf_event_attr clock = {.type = PERF_TYPE_SOFTWARE,
                                  .size = sizeof clock,
                                  .config = PERF_COUNT_SW_TASK_CLOCK,
                                  .exclude_kernel = 1};
  const int fd = syscall(SYS_perf_event_open, &clock, 0, -1, -1, 0);
  if (fd < 0) skip("no performance counters");
  start_runtime();
  for (const long end = clock_us(CLOCK_THREAD_CPUTIME_ID) + 20000; clock_us(CLOCK_THREAD_CPUTIME_ID) < end;) {
  }
  long nanoseconds = 0;
  CHECK_EQ(read(fd, &nanoseconds, sizeof nanoseconds), sizeof nanoseconds);
  CHECK_GE(nanoseconds, 15000000);
}

static void owner(void) {
  int ends[2];
  struct f_owner_ex main_thread = {F_OWNER_TID, gettid()};
  CHECK_0(pipe(ends));
  CHECK_0(fcntl(ends[0], F_SETOWN_EX, &main_thread));
  CHECK_0(fcntl(ends[0], F_SETFL, O_ASYNC));
  spawn(block_forever);
  mask(SIG_BLOCK, SIGIO);
  put(ends[1], "x");
  settle();
  CHECK(is_pending(SIGIO) && !signals_seen);
}

static void dispatch(void) {
  static char selector = SYSCALL_DISPATCH_FILTER_ALLOW;
  CHECK_0(prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &selector));
  start_runtime();
}

static void pending(void) {
  mask(SIG_BLOCK, SIGALRM);
  CHECK_0(raise(SIGALRM));
  start_runtime();
  CHECK(is_pending(SIGALRM));
  mask(SIG_UNBLOCK, SIGALRM);
  CHECK_EQ(signals_seen, 1);
}

int main(void) {
  const char* state = getenv("STATE") ?: "";
  handle(SIGALRM, record_signal, 0);
  handle(SIGIO, record_signal, 0);
  if (!strcmp(state, "timer")) cpu_timer();
  if (!strcmp(state, "counter")) counter();
  if (!strcmp(state, "descriptor")) owner();
  if (!strcmp(state, "dispatch")) dispatch();
  if (!*state) pending();
}
