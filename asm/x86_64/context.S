#include "asm/macros/function.inc"
#include "asm/x86_64/context_frame.h"

// As fnstenv lays it out, in the red zone.
#define ENVIRONMENT -32
#define ENVIRONMENT_STATUS (ENVIRONMENT + 4)

// Both stacks hold the same frame, so one set of unwind rules is right on either side of the swap.
.macro SWAP
  lea -CONTEXT_RIP(%rsp), %rsp
  .cfi_adjust_cfa_offset CONTEXT_RIP
  stmxcsr CONTEXT_MXCSR(%rsp)
  fnstcw CONTEXT_X87_MODE(%rsp)
  fnstsw %ax
  mov %ax, CONTEXT_X87_STATUS(%rsp)
  mov %r15, CONTEXT_R15(%rsp)
  mov %r14, CONTEXT_R14(%rsp)
  mov %r13, CONTEXT_R13(%rsp)
  mov %r12, CONTEXT_R12(%rsp)
  mov %rbx, CONTEXT_RBX(%rsp)
  mov %rbp, CONTEXT_RBP(%rsp)
  .cfi_rel_offset %r15, CONTEXT_R15
  .cfi_rel_offset %r14, CONTEXT_R14
  .cfi_rel_offset %r13, CONTEXT_R13
  .cfi_rel_offset %r12, CONTEXT_R12
  .cfi_rel_offset %rbx, CONTEXT_RBX
  .cfi_rel_offset %rbp, CONTEXT_RBP
  mov %rsp, (%rdi)
  mov %rsi, %rsp
  ldmxcsr CONTEXT_MXCSR(%rsp)
  cmp %al, CONTEXT_X87_STATUS(%rsp)
  jne 2f
1:
  fldcw CONTEXT_X87_MODE(%rsp)
  mov CONTEXT_R15(%rsp), %r15
  mov CONTEXT_R14(%rsp), %r14
  mov CONTEXT_R13(%rsp), %r13
  mov CONTEXT_R12(%rsp), %r12
  mov CONTEXT_RBX(%rsp), %rbx
  mov CONTEXT_RBP(%rsp), %rbp
  lea CONTEXT_RIP(%rsp), %rsp
  .cfi_adjust_cfa_offset -CONTEXT_RIP
  .irp register, r15, r14, r13, r12, rbx, rbp
    .cfi_restore %\register
  .endr
.endm

// Follows SWAP, out of its way. An exception flag that one context has raised would trap in another that
// unmasks it. Only fldenv can set the flags, and it is slow.
.macro SWAP_X87_FLAGS
2:
  .cfi_def_cfa %rsp, CONTEXT_RIP + 8
  .cfi_offset %rip, -8
  fnstenv ENVIRONMENT(%rsp)
  mov CONTEXT_X87_STATUS(%rsp), %al
  mov %al, ENVIRONMENT_STATUS(%rsp)
  movw $0x37f, ENVIRONMENT(%rsp)  // All masked, until SWAP loads the mode.
  fldenv ENVIRONMENT(%rsp)
  jmp 1b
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
  SWAP_X87_FLAGS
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
  SWAP_X87_FLAGS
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
  lea -(CONTEXT_RIP + 8)(%rdi), %rax
  stmxcsr CONTEXT_MXCSR(%rax)
  fnstcw CONTEXT_X87_MODE(%rax)
  fnstsw CONTEXT_X87_STATUS(%rax)
  mov %rsi, CONTEXT_RBX(%rax)
  mov %rdx, CONTEXT_R12(%rax)
  movq $0, CONTEXT_RBP(%rax)
  lea .Lstart(%rip), %rcx
  mov %rcx, CONTEXT_RIP(%rax)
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
