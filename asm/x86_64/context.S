// A suspended context, from its stack pointer upwards:
//
//   0      4         8    16   24   32   40   48   56
//   MXCSR  x87 mode  r15  r14  r13  r12  rbx  rbp  where to continue
#include "asm/macros/function.inc"

#define MXCSR 0
#define X87_MODE 4
#define R15 8
#define R14 16
#define R13 24
#define R12 32
#define RBX 40
#define RBP 48
#define RIP 56

// Both stacks hold the same frame, so one set of unwind rules is right on either side of the swap.
.macro SWAP
  lea -RIP(%rsp), %rsp
  .cfi_adjust_cfa_offset RIP
  stmxcsr MXCSR(%rsp)
  fnstcw X87_MODE(%rsp)
  mov %r15, R15(%rsp)
  mov %r14, R14(%rsp)
  mov %r13, R13(%rsp)
  mov %r12, R12(%rsp)
  mov %rbx, RBX(%rsp)
  mov %rbp, RBP(%rsp)
  .cfi_rel_offset %r15, R15
  .cfi_rel_offset %r14, R14
  .cfi_rel_offset %r13, R13
  .cfi_rel_offset %r12, R12
  .cfi_rel_offset %rbx, RBX
  .cfi_rel_offset %rbp, RBP
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  ldmxcsr MXCSR(%rsp)
  fldcw X87_MODE(%rsp)
  mov R15(%rsp), %r15
  mov R14(%rsp), %r14
  mov R13(%rsp), %r13
  mov R12(%rsp), %r12
  mov RBX(%rsp), %rbx
  mov RBP(%rsp), %rbp
  lea RIP(%rsp), %rsp
  .cfi_adjust_cfa_offset -RIP
  .irp register, r15, r14, r13, r12, rbx, rbp
    .cfi_restore %\register
  .endr
.endm

.macro RETURN_BY_JUMP
  pop %rcx
  .cfi_adjust_cfa_offset -8
  .cfi_register %rip, %rcx
  jmp *%rcx
.endm

FUNCTION coshim_switch_context
  SWAP
  RETURN_BY_JUMP
END coshim_switch_context

// It has a jump of its own, which is easier to predict than one that goes both ways.
FUNCTION coshim_switch_context_then
  lea .Lthen(%rip), %rax
  .irp register, rdx, rcx, r8, rax
    push %\register
    .cfi_adjust_cfa_offset 8
  .endr
  .cfi_def_cfa_offset 8  // From here it unwinds as if coshim_context_then had called it.
  SWAP
  RETURN_BY_JUMP
END coshim_switch_context_then

FUNCTION coshim_context_then
  .cfi_adjust_cfa_offset 24
  nop  // Unwinders look one byte before a return address.
.Lthen:
  mov (%rsp), %rsi
  mov 8(%rsp), %rdi
  call *16(%rsp)
  add $24, %rsp
  .cfi_adjust_cfa_offset -24
  RETURN_BY_JUMP
END coshim_context_then

FUNCTION coshim_make_context
  and $-16, %rdi
  lea -(RIP + 8)(%rdi), %rax
  stmxcsr MXCSR(%rax)
  fnstcw X87_MODE(%rax)
  mov %rsi, RBX(%rax)
  mov %rdx, R12(%rax)
  movq $0, RBP(%rax)
  lea .Lstart(%rip), %rcx
  mov %rcx, RIP(%rax)
  ret
END coshim_make_context

FUNCTION coshim_context_start
  .cfi_undefined %rip
  nop
.Lstart:
  mov %r12, %rdi
  call *%rbx
  ud2
END coshim_context_start
