// long coshim_syscall(a0, a1, a2, a3, a4, a5, number)
#include "asm/macros/function.inc"

FUNCTION coshim_syscall
  mov 8(%rsp), %rax
  mov %rcx, %r10
  syscall
LABEL coshim_syscall_return
  ret
END coshim_syscall
