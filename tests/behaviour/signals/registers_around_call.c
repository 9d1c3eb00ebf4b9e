// A handler that runs as a call returns sees the caller's registers, and its changes to them take effect.
#include <fenv.h>
#include <ucontext.h>

#include "tests/behaviour/harness.h"

static const long kBefore = 0x1122334455667788, kAfter = 0x99aabbccddeeff;
static __thread int handled;

HANDLER(edit) {
  mcontext_t* machine = &((ucontext_t*)context)->uc_mcontext;
  CHECK_EQ(machine->gregs[REG_RAX], 0);
  CHECK_EQ(machine->gregs[REG_RDX], SIGUSR1);
  CHECK_EQ(machine->gregs[REG_R15], kBefore);
  CHECK_0(memcmp(&machine->fpregs->_xmm[15], &kBefore, sizeof kBefore));
  CHECK_EQ(machine->fpregs->mxcsr >> 3 & FE_TOWARDZERO, FE_UPWARD);
  CHECK_EQ(__builtin_ia32_stmxcsr() >> 3 & FE_TOWARDZERO, FE_TONEAREST);
  machine->gregs[REG_R15] = kAfter;
  memcpy(&machine->fpregs->_xmm[15], &kAfter, sizeof kAfter);
  ++handled;
}

// tgkill is a bare wrapper, which leaves these registers alone.
static void signal_self(void) {
  const unsigned usual = __builtin_ia32_stmxcsr();
  __builtin_ia32_ldmxcsr(usual | FE_UPWARD << 3);
  for (int i = 1; i <= 3; i++) {
    long process = getpid(), thread = gettid(), number = SIGUSR1, value = kBefore, vector = 0;
    __asm__ volatile(
        "mov %3, %%r15; movq %3, %%xmm15; sub $128, %%rsp; call *%5; add $128, %%rsp;"
        "mov %%r15, %3; movq %%xmm15, %4"
        : "+D"(process), "+S"(thread), "+d"(number), "+b"(value), "=r"(vector)
        : "r"(tgkill)
        : "rax", "rcx", "r8", "r9", "r10", "r11", "r15", "xmm15", "cc", "memory");
    CHECK_EQ(handled, i);
    CHECK_EQ(value, kAfter);
    CHECK_EQ(vector, kAfter);
    CHECK_EQ(__builtin_ia32_stmxcsr() >> 3 & FE_TOWARDZERO, FE_UPWARD);
  }
  __builtin_ia32_ldmxcsr(usual);
}

int main(void) {
  handle(SIGUSR1, edit, 0);
  on_new_and_main_thread(signal_self);
}
