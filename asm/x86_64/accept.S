// Pushes an AcceptCaller (see accept.h) and calls coshim_accept, which preserves those registers itself.
#include "asm/macros/function.inc"

.macro HOOK name, has_flags
FUNCTION coshim_enter_\name
  .globl \name
  .type \name, @function
\name:
  endbr64
  .irp register, r15, r14, r13, r12, rbp, rbx
    push %\register
    .cfi_adjust_cfa_offset 8
  .endr
  mov $\has_flags, %r8d
  mov %rsp, %r9
  push %rax  // Aligns the stack.
  .cfi_adjust_cfa_offset 8
  call coshim_accept
  add $7 * 8, %rsp
  .cfi_adjust_cfa_offset -7 * 8
  ret
  .size \name, . - \name
END coshim_enter_\name
.endm

HOOK accept, 0
HOOK accept4, 1
