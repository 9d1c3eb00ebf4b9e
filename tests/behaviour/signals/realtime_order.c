// Real-time signals queue, and come lowest number first, then in the order sent.
#include "tests/behaviour/harness.h"

enum { kEach = 100 };
static volatile int next;

HANDLER(check_order) {
  CHECK_EQ(number, SIGRTMIN + next / kEach);
  CHECK_EQ(info->si_value.sival_int, next++ % kEach);
}

static void test(long to_process) {
  for (int i = 0; i < 2 * kEach; i++) {
    const int number = SIGRTMIN + !(i % 2);
    const union sigval value = {i / 2};
    CHECK_0(to_process ? sigqueue(getpid(), number, value) : pthread_sigqueue(pthread_self(), number, value));
  }
  next = 0;
  CHECK_0(pthread_sigmask(SIG_SETMASK, &(sigset_t){0}, NULL));
  CHECK_EQ(next, 2 * kEach);
}

int main(void) {
  struct sigaction action = {.sa_sigaction = check_order, .sa_flags = SA_SIGINFO};
  sigfillset(&action.sa_mask);
  for (int i = 0; i < 2; i++) CHECK_0(sigaction(SIGRTMIN + i, &action, NULL));
  block_all_signals();
  for (int to_process = 0; to_process < 2; to_process++) join(spawn_with(test, to_process));
}
