// A thread can have its own system calls sent to a handler, by Syscall User Dispatch.
#include "tests/behaviour/harness.h"

static __thread volatile char selector;

HANDLER(answer) {
  selector = SYSCALL_DISPATCH_FILTER_ALLOW;
  greg_t* registers = ((ucontext_t*)context)->uc_mcontext.gregs;
  CHECK_EQ(info->si_call_addr, registers[REG_RIP]);
  registers[REG_RAX] = info->si_syscall + 1000;
}

static void test(void) {
  const pid_t parent = getppid();
  CHECK_0(prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &selector));
  CHECK_0(usleep(100));
  selector = SYSCALL_DISPATCH_FILTER_BLOCK;
  CHECK_EQ(getppid(), SYS_getppid + 1000);
  CHECK_EQ(getppid(), parent);
  CHECK_0(prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_OFF, 0, 0, 0));
  selector = SYSCALL_DISPATCH_FILTER_BLOCK;
  CHECK_EQ(getppid(), parent);
}

int main(void) {
  handle(SIGSYS, answer, 0);
  on_new_and_main_thread(test);
}
