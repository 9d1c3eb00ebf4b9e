// Hooks that only tell coshim_notice of a call, and then jump to the function that it returns. So they serve
// any signature, a variable list of arguments and vfork too.
#include "asm/macros/function.inc"
#include "asm/x86_64/notice.h"

#define ARGUMENTS rax, r9, r8, rcx, rdx, rsi, rdi
#define REVERSED rdi, rsi, rdx, rcx, r8, r9, rax

// r11 is the hook's number.
FUNCTION coshim_enter_notice
  push %rbp
  .cfi_adjust_cfa_offset 8
  .cfi_rel_offset %rbp, 0
  mov %rsp, %rbp
  .cfi_def_cfa_register %rbp
  and $-16, %rsp
  sub $8 * 16 + 8, %rsp
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups %xmm\n, 16 * \n(%rsp)
  .endr
  .irp register, ARGUMENTS
    push %\register
  .endr
  mov %r11d, %edi
  mov %rsp, %rsi
  call coshim_notice
  mov %rax, %r11
  .irp register, REVERSED
    pop %\register
  .endr
  .irp n, 0, 1, 2, 3, 4, 5, 6, 7
    movups 16 * \n(%rsp), %xmm\n
  .endr
  leave
  .cfi_def_cfa %rsp, 8
  .cfi_restore %rbp
  jmp *%r11
END coshim_enter_notice

.set .Lnumber, 0
.macro HOOK name
  .globl \name
  .type \name, @function
\name:
  .cfi_startproc
  endbr64
  mov $.Lnumber, %r11d
  jmp coshim_enter_notice
  .cfi_endproc
  .size \name, . - \name
  .set .Lnumber, .Lnumber + 1
.endm

#define DEFINE(name, what) HOOK name;
COSHIM_NOTICED_CALLS(DEFINE)
