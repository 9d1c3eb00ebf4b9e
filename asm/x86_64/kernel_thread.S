#include <sys/syscall.h>

#include "asm/macros/function.inc"

.macro LOAD_CALL
  mov (%rdi), %rax
  mov 16(%rdi), %rsi
  mov 24(%rdi), %rdx
  mov 32(%rdi), %r10
  mov 40(%rdi), %r8
  mov 48(%rdi), %r9
  mov 8(%rdi), %rdi
.endm

.macro KEEP register
  push %\register
  .cfi_adjust_cfa_offset 8
  .cfi_rel_offset %\register, 0
.endm

.macro RESTORE register
  pop %\register
  .cfi_adjust_cfa_offset -8
  .cfi_restore %\register
.endm

FUNCTION coshim_clone
  KEEP rbx
  KEEP r12
  mov %rsi, %rbx
  mov %rdx, %r12
  LOAD_CALL
  syscall
LABEL coshim_clone_return
  test %rax, %rax
  jz .Lchild
  RESTORE r12
  RESTORE rbx
  ret
.Lchild:
  .cfi_undefined %rip
  mov %rsp, %rdi
  mov %rbx, %rsi
  mov %r12, %rdx
  jmp coshim_run_on_stack
END coshim_clone

FUNCTION coshim_run_on_stack
  .cfi_undefined %rip
  and $-16, %rdi
  mov %rdi, %rsp
  mov %rdx, %rdi
  xor %ebp, %ebp
  call *%rsi
  ud2
END coshim_run_on_stack

FUNCTION coshim_stoppable_call
  mov %rdx, %rax
  cmpb $0, (%rsi)
  jne coshim_stoppable_return
  LOAD_CALL
  xor %ecx, %ecx
LABEL coshim_stoppable_syscall
  syscall
LABEL coshim_stoppable_return
  ret
END coshim_stoppable_call

FUNCTION coshim_syscall32
  KEEP rbx
  KEEP rbp
  mov (%rdi), %rax
  mov 8(%rdi), %rbx
  mov 16(%rdi), %rcx
  mov 24(%rdi), %rdx
  mov 32(%rdi), %rsi
  mov 48(%rdi), %rbp
  mov 40(%rdi), %rdi
  int $0x80
  RESTORE rbp
  RESTORE rbx
  ret
END coshim_syscall32

// The general registers are in the order of glibc's gregset_t.
#define EACH_REGISTER r8, r9, r10, r11, r12, r13, r14, r15, rdi, rsi, rbp, rbx, rdx, rax, rcx, rsp, rip, flags

// As sysret does, it leaves the destination in rcx. Rejected: iretq, which QEMU 7.2 gets wrong in user mode.
FUNCTION coshim_resume
  .cfi_undefined %rip
  .set .Loffset, 0
  .irp register, EACH_REGISTER
    .set .L\register, .Loffset
    .set .Loffset, .Loffset + 8
  .endr
  mov %edx, %eax
  shr $32, %rdx
  xrstor64 (%rsi)
  pushq .Lflags(%rdi)
  popfq
  .irp register, r8, r9, r10, r11, r12, r13, r14, r15, rsi, rbp, rbx, rdx, rax, rsp
    mov .L\register(%rdi), %\register
  .endr
  mov .Lrip(%rdi), %rcx
  mov .Lrdi(%rdi), %rdi
  jmp *%rcx
END coshim_resume

FUNCTION coshim_load_context
  .cfi_undefined %rip
  mov %rdi, %rsp
LABEL coshim_signal_restorer
  mov $SYS_rt_sigreturn, %rax
  syscall
LABEL coshim_sigreturn_return
  ud2
END coshim_load_context
