// Bitsets select waiters, requeueing moves them, and FUTEX_WAKE_OP changes and wakes a second word.
#include "tests/behaviour/harness.h"

static int first, second;

static long call(int* word, int operation, int value, long value2, int value3) {
  return syscall(SYS_futex, word, operation | FUTEX_PRIVATE_FLAG, value, value2, &second, value3);
}

static void wait_for_bits(long bits) { CHECK_0(call(&first, FUTEX_WAIT_BITSET, 0, 0, bits)); }

int main(void) {
  const pthread_t low = spawn_with(wait_for_bits, 1), high = spawn_with(wait_for_bits, 6);
  await_blocked(low);
  await_blocked(high);
  CHECK_0(call(&first, FUTEX_WAKE_BITSET, 9, 0, 8));
  AWAIT(CHECK_LE(call(&first, FUTEX_WAKE_BITSET, 9, 0, 4), 1));
  join(high);

  CHECK_FAILS(call(&first, FUTEX_CMP_REQUEUE, 0, 9, 123), EAGAIN);
  AWAIT(call(&first, FUTEX_CMP_REQUEUE, 0, 9, 0) == 1);
  CHECK_0(call(&first, FUTEX_WAKE, 9, 0, 0));
  CHECK_0(call(&first, FUTEX_WAKE_OP, 1, 1, FUTEX_OP(FUTEX_OP_ADD, 5, FUTEX_OP_CMP_NE, 0)));
  CHECK_EQ(second, 5);
  CHECK_EQ(call(&first, FUTEX_WAKE_OP, 1, 1, FUTEX_OP(FUTEX_OP_XOR, 1, FUTEX_OP_CMP_GT, 4)), 1);
  CHECK_EQ(second, 4);
  join(low);

  CHECK_FAILS(call(&first, FUTEX_WAIT_BITSET, 0, 0, 0), EINVAL);
  const long start = now_ms();
  const struct timespec deadline = in_ms(CLOCK_REALTIME, kShortMs + 1);
  CHECK_FAILS(call(&first, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 0, (long)&deadline, -1), ETIMEDOUT);
  CHECK_GE(now_ms() - start, kShortMs);
}
