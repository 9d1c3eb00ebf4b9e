// sa_mask, SA_NODEFER and SA_RESETHAND apply, and sigaction reads back what the program set.
#include <ucontext.h>

#include "tests/behaviour/harness.h"

static volatile int depth, deepest, calls;

HANDLER(nest) {
  if (++depth > deepest) deepest = depth;
  CHECK(is_blocked(SIGUSR2));
  if (calls++ == 0) raise(SIGUSR1);
  depth--;
}

HANDLER(change_masks) {
  mask(SIG_BLOCK, SIGHUP);  // Undone on return, unlike the next.
  sigaddset(&((ucontext_t*)context)->uc_sigmask, SIGINT);
}

static void test(void) {
  for (int nested = 0; nested < 2; nested++) {
    const int flags = nested ? SA_NODEFER : 0;
    const struct sigaction action = {
        .sa_sigaction = nest, .sa_mask = only(SIGUSR2), .sa_flags = SA_SIGINFO | flags};
    CHECK_0(sigaction(SIGUSR1, &action, NULL));
    calls = deepest = 0;
    raise(SIGUSR1);
    CHECK(calls == 2 && deepest == (flags ? 2 : 1) && !is_blocked(SIGUSR2));
  }
  handle(SIGUSR1, change_masks, SA_RESETHAND);
  raise(SIGUSR1);
  CHECK(!is_blocked(SIGHUP) && is_blocked(SIGINT));
  CHECK(signal(SIGUSR1, SIG_IGN) == SIG_DFL);

  struct sigaction old;
  CHECK_0(sigaction(SIGTERM, NULL, &old));
  CHECK(old.sa_sigaction == record_signal && !sigismember(&old.sa_mask, SIGUSR1));
  CHECK_EQ(old.sa_flags & (SA_SIGINFO | SA_RESTART | SA_ONSTACK | SA_NODEFER), SA_SIGINFO | SA_RESTART);
  CHECK_FAILS(sigaction(SIGKILL, &old, NULL), EINVAL);
}

int main(void) {
  handle(SIGTERM, record_signal, SA_RESTART);
  on_new_and_main_thread(test);
}
