// After pthread_exit in main the process lives on, takes signals, and exits with its last thread.
#include "tests/behaviour/harness.h"

static pthread_t main_thread;

static void say_goodbye(void) { puts("exit handlers ran"); }
static void last(void) { puts("last thread ran"); }

static void survivor(void) {
  CHECK_EQ(join(main_thread), 42);
  handle(SIGUSR1, record_signal, 0);
  kill(getpid(), SIGUSR1);
  AWAIT(signals_seen == 1);
  later(last);
}

int main(void) {
  main_thread = pthread_self();
  atexit(say_goodbye);
  spawn(survivor);
  pthread_exit((void*)42);
}
