// Every signal is the program's to use, including any that the runtime uses, and none arrives unasked.
#include "tests/behaviour/harness.h"

static atomic_int counts[NSIG], turn;

HANDLER(count) { ++counts[number]; }

static bool usable(int number) {
  return number != SIGKILL && number != SIGSTOP && (number < 32 || number >= SIGRTMIN);
}

static void take_turns(long index) {
  for (int round = 0; round < 2; round++, ++turn)
    while (turn % 3 != index) {
    }
}

static void test(void) {
  for (int number = 1; number < NSIG; number++) {
    if (!usable(number)) continue;
    CHECK_0(counts[number]);
    CHECK_0(raise(number));
    CHECK_EQ(counts[number], 1);
    mask(SIG_BLOCK, number);
    CHECK_0(raise(number));
    const sigset_t set = only(number);
    CHECK_EQ(sigtimedwait(&set, NULL, &kShort), number);
    CHECK_0(kill(getpid(), number));
    AWAIT(counts[number] == 2);
  }
}

int main(void) {
  start_runtime();
  for (int number = 1; number < NSIG; number++) {
    if (!usable(number)) continue;
    CHECK(!is_blocked(number) && signal(number, SIG_IGN) == SIG_DFL);
  }
  in_parallel(3, take_turns);
  for (int number = 1; number < NSIG; number++)
    if (usable(number)) handle(number, count, SA_RESTART);
  in_parallel(3, take_turns);
  join(spawn(test));
}
