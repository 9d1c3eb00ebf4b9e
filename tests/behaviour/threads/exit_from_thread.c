// exit in any thread ends them all, while a raw exit call ends only its own.
#include "tests/behaviour/harness.h"

static void spin(void) {
  static atomic_int turns;
  for (;;) ++turns;
}

static void leave(void) { exit(42); }
static void leave_alone(void) { syscall(SYS_exit, 1); }

static void child(void) {
  spawn(spin);
  spawn(block_forever);
  later(leave);
  block_forever();
}

int main(void) {
  CHECK_EQ(status_of(fork_child(child)), W_EXITCODE(42, 0));
  join(spawn(leave_alone));
}
