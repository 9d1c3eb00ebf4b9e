// Raw futex waits check the word and the timeout, and wakes count what they woke.
#include "tests/behaviour/harness.h"

static int word, private;

static void waiter(void) { CHECK_0(futex(&word, FUTEX_WAIT | private, 0, NULL)); }

int main(void) {
  start_runtime();
  for (private = 0; private <= FUTEX_PRIVATE_FLAG; private += FUTEX_PRIVATE_FLAG) {
    const int wait = FUTEX_WAIT | private, wake = FUTEX_WAKE | private;
    CHECK_FAILS(futex(&word, wait, 1, NULL), EAGAIN);
    CHECK_LASTS(kShortMs, CHECK_FAILS(futex(&word, wait, 0, &kShort), ETIMEDOUT));
    CHECK_FAILS(futex(&word, wait, 0, &(struct timespec){0, -1}), EINVAL);
    CHECK_FAILS(futex((char*)&word + 1, wait, 0, NULL), EINVAL);
    CHECK_FAILS(futex(&word, 99 | private, 0, NULL), ENOSYS);
    CHECK_0(futex(&word, wake, 1, NULL));

    const pthread_t threads[] = {spawn(waiter), spawn(waiter), spawn_blocked(waiter)};
    int woken = 0;
    AWAIT((woken += CHECK_LE(futex(&word, wake, 2, NULL), 2)) == 3);
    for (int i = 0; i < COUNT(threads); i++) join(threads[i]);
  }
  CHECK_FAILS(futex(forbidden_page(), FUTEX_WAIT_PRIVATE, 0, NULL), EFAULT);
}
