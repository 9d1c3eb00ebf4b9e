// Overflow is caught on the alternate stack, again and again. Without one it kills the process.
#include <setjmp.h>

#include "tests/behaviour/harness.h"

static __thread sigjmp_buf escape;
static volatile bool always = true;

HANDLER(leave) { siglongjmp(escape, 1); }

static int descend(void) {
  volatile char frame[256];
  frame[0] = 1;
  return (always ? descend() : 0) + frame[0];
}

static void overflow(void) { CHECK_0(descend()); }

static void survive(void) {
  CHECK_0(sigaltstack(&(stack_t){malloc(64 << 10), 0, 64 << 10}, NULL));
  for (volatile int i = 0; i < 2; i++) {
    if (!sigsetjmp(escape, 1)) overflow();
    sleep_ms(1);
  }
}

static void die(void) { join(spawn(overflow)); }

int main(void) {
  set_limit(RLIMIT_CORE, 0);
  set_limit(RLIMIT_STACK, 1 << 20);
  handle(SIGSEGV, leave, SA_ONSTACK);
  on_new_and_main_thread(survive);
  CHECK_DIES_OF(fork_child(die), SIGSEGV);
}
