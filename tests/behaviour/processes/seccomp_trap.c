// A sandbox's SIGSYS handler sees the trapped call, in the calling thread, and supplies its result.
#include <ucontext.h>

#include "tests/behaviour/harness.h"
#include "tests/behaviour/support/filter.h"

static __thread long answer;

HANDLER(emulate) {
  CHECK_EQ(info->si_syscall, SYS_getppid);
  ((ucontext_t*)context)->uc_mcontext.gregs[REG_RAX] = answer;
}

static void test(long index) {
  answer = 1000 + index;
  atomic_signal_fence(memory_order_seq_cst);
  for (int i = 0; i < 5; i++, usleep(200)) CHECK_EQ(getppid(), 1000 + index);
}

int main(void) {
  handle(SIGSYS, emulate, 0);
  start_runtime();
  filter_getppid(SECCOMP_RET_TRAP, 0);
  in_parallel(4, test);
}
