// After a failed exec, threads, masks, pending signals and pre-emption are as they were.
#include "tests/behaviour/harness.h"

static int ends[2];
static atomic_bool stop;

static void spin(void) {
  while (!stop) {
  }
}

static void test(void) {
  mask(SIG_BLOCK, SIGUSR1);
  raise(SIGUSR1);
  signals_seen = 0;
  CHECK_FAILS(execl("./missing", "missing", NULL), ENOENT);
  CHECK_FAILS(execl("/dev/null", "null", NULL), EACCES);
  stop = false;
  const pthread_t spinners[] = {spawn(spin), spawn(spin)};
  CHECK_READ_WAITS(ends[0], ends[1]);
  stop = true;
  for (int i = 0; i < COUNT(spinners); i++) join(spinners[i]);
  CHECK_0(signals_seen);
  mask(SIG_UNBLOCK, SIGUSR1);
  CHECK_EQ(signals_seen, 1);
}

int main(void) {
  tcp_pair(ends);
  for (int number = 1; number < NSIG; number++) signal(number, SIG_IGN);
  handle(SIGUSR1, record_signal, 0);
  on_new_and_main_thread(test);
}
