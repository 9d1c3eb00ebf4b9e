// io_uring wakes a thread that waits on a futex. A ring that does no such thing costs waiters nothing.
#include "tests/behaviour/support/ring.h"

enum { kFutexWake = 52, kPrivateWord = 2 | FUTEX_PRIVATE_FLAG };

static atomic_uint word;

static void await_word(void) {
  while (!word) futex(&word, FUTEX_WAIT_PRIVATE, 0, NULL);
}

int main(void) {
  pthread_t crowd[32];
  start_runtime();
  const struct Ring ring = open_ring();
  for (int i = 0; i < 3; i++) CHECK_0(run_on_ring(&ring, (struct io_uring_sqe){.opcode = IORING_OP_NOP}));
  for (int i = 0; i < COUNT(crowd); i++) crowd[i] = spawn_blocked(await_word);
  word = 1;
  futex(&word, FUTEX_WAKE_PRIVATE, COUNT(crowd), NULL);
  for (int i = 0; i < COUNT(crowd); i++) join(crowd[i]);

  word = 0;
  const pthread_t waiter = spawn_blocked(await_word);
  word = 1;
  const struct io_uring_sqe wake = {
      .opcode = kFutexWake, .fd = kPrivateWord, .addr = (uintptr_t)&word, .addr2 = 1, .addr3 = ~0U};
  if (run_on_ring(&ring, wake) < 0) skip("needs Linux 6.7");
  join(waiter);
}
