// Signals that another process sends to the main thread's id are handled there, in order.
#include "tests/behaviour/harness.h"

enum { kCount = 50 };
static atomic_int next;

HANDLER(check_order) {
  CHECK_EQ(gettid(), getpid());
  CHECK_EQ(info->si_value.sival_int, next++);
}

static void send_all(void) {
  for (int i = 0; i < kCount; i++) {
    siginfo_t info = {.si_signo = SIGRTMIN, .si_code = SI_QUEUE};
    info.si_value.sival_int = i;
    CHECK_0(syscall(SYS_rt_tgsigqueueinfo, getppid(), getppid(), SIGRTMIN, &info));
  }
}

static void send_from_child(void) {
  mask(SIG_BLOCK, SIGRTMIN);
  CHECK_SUCCEEDS(fork_child(send_all));
}

int main(void) {
  handle(SIGRTMIN, check_order, 0);
  join(spawn(send_from_child));
  AWAIT(next == kCount);
}
