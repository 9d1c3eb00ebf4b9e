// long coshim_syscall(a0, a1, a2, a3, a4, a5, number)
#include "asm/macros/function.inc"

FUNCTION coshim_syscall
  mov x8, x6
  svc 0
  ret
END coshim_syscall
