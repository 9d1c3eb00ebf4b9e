// Private and shared futexes at one address are different futexes.
#include "tests/behaviour/harness.h"

static int word;

static void wait_with(long flag) { CHECK_0(futex(&word, FUTEX_WAIT | flag, 0, NULL)); }

static void test(int flag) {
  const pthread_t waiter = spawn_with(wait_with, flag);
  await_blocked(waiter);
  CHECK_0(futex(&word, FUTEX_WAKE | (flag ^ FUTEX_PRIVATE_FLAG), 1, NULL));
  AWAIT(futex(&word, FUTEX_WAKE | flag, 1, NULL) == 1);
  join(waiter);
}

int main(void) {
  static const int read_only = 0;
  test(0);
  test(FUTEX_PRIVATE_FLAG);
  CHECK_FAILS(syscall(SYS_futex, &word, FUTEX_WAKE_OP_PRIVATE, 1, 1, &read_only, 0), EFAULT);
}
