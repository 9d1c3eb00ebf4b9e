// Each thread has its own alternate stack, on which its handlers run even if they sleep.
#include "tests/behaviour/harness.h"

enum { kSize = 64 << 10 };
static __thread char* my_stack;
static __thread volatile int runs;

static stack_t current_stack(void) {
  stack_t stack;
  CHECK_0(sigaltstack(NULL, &stack));
  return stack;
}

HANDLER(check_stack) {
  volatile char marker = number;
  const bool alternate = number == SIGUSR1;
  sleep_ms(1);
  CHECK_EQ((uintptr_t)&marker - (uintptr_t)my_stack < kSize, alternate);
  CHECK_EQ(current_stack().ss_flags, alternate ? SS_ONSTACK : 0);
  if (alternate) CHECK_FAILS(sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL), EPERM);
  runs++;
}

static void test(long index) {
  CHECK_EQ(current_stack().ss_flags, index < 0 ? 0 : SS_DISABLE);
  my_stack = malloc(kSize);
  CHECK_FAILS(sigaltstack(&(stack_t){my_stack, 0, 100}, NULL), ENOMEM);
  CHECK_0(sigaltstack(&(stack_t){my_stack, 0, kSize}, NULL));
  for (int i = 0; i < 6; i++) {
    raise(i % 2 ? SIGUSR1 : SIGUSR2);
    CHECK(runs == i + 1 && current_stack().ss_sp == my_stack && !current_stack().ss_flags);
  }
}

int main(void) {
  CHECK_0(sigaltstack(&(stack_t){malloc(kSize), 0, kSize}, NULL));
  handle(SIGUSR1, check_stack, SA_ONSTACK);
  handle(SIGUSR2, check_stack, 0);
  in_parallel(4, test);
  test(-1);
}
