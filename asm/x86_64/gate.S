// Keeps what `syscall` keeps: the flags, the red zone, and every register but rax, rcx and r11.
// Its unwind rules skip the stub and lead to the original site, whose address arrives in r11.
#include "asm/macros/function.inc"
#include "asm/x86_64/gate.h"

.macro EACH_ARGUMENT operation
  .set .Loffset, COSHIM_GATE_NUMBER + 8
  .irp register, rdi, rsi, rdx, r10, r8, r9
    \operation \register
    .set .Loffset, .Loffset + 8
  .endr
.endm

.macro EACH_SAVED operation
  .set .Loffset, COSHIM_GATE_SAVED
  .irp register, rbx, rbp, r12, r13, r14, r15
    \operation \register
    .set .Loffset, .Loffset + 8
  .endr
.endm

.macro SAVE register
  mov %\register, .Loffset(%rsp)
  .cfi_rel_offset %\register, .Loffset
.endm

.macro RESTORE register
  mov .Loffset(%rsp), %\register
  .cfi_restore %\register
.endm

#define VECTORS 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15

FUNCTION coshim_gate
  .cfi_def_cfa_offset 8 + COSHIM_RED_ZONE
  .cfi_register %rip, %r11
  mov coshim_gate_caller@gottpoff(%rip), %rcx
  mov %fs:(%rcx), %rcx
  jrcxz 1f
  jmp 2f
1:
  mov $1, %ecx
  ret
2:
  lea -COSHIM_GATE_SIZE(%rsp), %rsp
  .cfi_adjust_cfa_offset COSHIM_GATE_SIZE
  mov %r11, COSHIM_GATE_SITE(%rsp)
  .cfi_rel_offset %rip, COSHIM_GATE_SITE
  mov %rax, COSHIM_GATE_NUMBER(%rsp)
  lahf
  seto %al
  mov %rax, COSHIM_GATE_FLAGS(%rsp)
  EACH_ARGUMENT SAVE
  EACH_SAVED SAVE
  .irp n, VECTORS
    movups %xmm\n, COSHIM_GATE_VECTORS + 16 * \n(%rsp)
  .endr
  mov %rsp, %rbx
  .cfi_def_cfa_register %rbx
  and $-16, %rsp
  mov %rcx, %rdi
  mov %rbx, %rsi
  call *coshim_gate_server(%rip)
.Lleave:
  mov %rbx, %rsp
  .cfi_def_cfa_register %rsp
  mov %rdx, %rcx
  mov %rax, COSHIM_GATE_NUMBER(%rsp)
  .irp n, VECTORS
    movups COSHIM_GATE_VECTORS + 16 * \n(%rsp), %xmm\n
  .endr
  EACH_ARGUMENT RESTORE
  EACH_SAVED RESTORE
  mov COSHIM_GATE_FLAGS(%rsp), %rax
  add $0x7f, %al  // Overflows exactly if `seto` stored a 1.
  sahf
  mov COSHIM_GATE_NUMBER(%rsp), %rax
  mov COSHIM_GATE_SITE(%rsp), %r11
  .cfi_register %rip, %r11
  lea COSHIM_GATE_SIZE(%rsp), %rsp
  .cfi_adjust_cfa_offset -COSHIM_GATE_SIZE
  ret
END coshim_gate

FUNCTION coshim_leave_gate
  .cfi_undefined %rip
  mov %rdi, %rax
  mov %rdx, %rbx
  mov %rsi, %rdx
  jmp .Lleave
END coshim_leave_gate

  .section .tbss, "awT", @nobits
  .p2align 3
  .type coshim_gate_caller, @tls_object
LABEL coshim_gate_caller
  .zero 8

  .bss
  .p2align 3
LABEL coshim_gate_server
  .zero 8
