// A suspended context, from its stack pointer upwards. The processor must have SSE, for MXCSR.
//
//   0      4         8    12   16   20   24
//   MXCSR  x87 mode  edi  esi  ebx  ebp  where to continue
#include "asm/macros/function.inc"

#define MXCSR 0
#define X87_MODE 4
#define EDI 8
#define ESI 12
#define EBX 16
#define EBP 20
#define EIP 24

// Both stacks hold the same frame, so one set of unwind rules is right on either side of the swap.
.macro SWAP
  mov 4(%esp), %eax
  mov 8(%esp), %edx
  lea -EIP(%esp), %esp
  .cfi_adjust_cfa_offset EIP
  stmxcsr MXCSR(%esp)
  fnstcw X87_MODE(%esp)
  mov %edi, EDI(%esp)
  mov %esi, ESI(%esp)
  mov %ebx, EBX(%esp)
  mov %ebp, EBP(%esp)
  .cfi_rel_offset %edi, EDI
  .cfi_rel_offset %esi, ESI
  .cfi_rel_offset %ebx, EBX
  .cfi_rel_offset %ebp, EBP
  mov %esp, (%eax)
  mov %edx, %esp
  ldmxcsr MXCSR(%esp)
  fldcw X87_MODE(%esp)
  mov EDI(%esp), %edi
  mov ESI(%esp), %esi
  mov EBX(%esp), %ebx
  mov EBP(%esp), %ebp
  lea EIP(%esp), %esp
  .cfi_adjust_cfa_offset -EIP
  .irp register, edi, esi, ebx, ebp
    .cfi_restore %\register
  .endr
.endm

FUNCTION coshim_switch_context
  SWAP
  pop %ecx
  .cfi_adjust_cfa_offset -4
  .cfi_register %eip, %ecx
  jmp *%ecx
END coshim_switch_context

FUNCTION coshim_switch_context_then
  sub $12, %esp
  .cfi_adjust_cfa_offset 12
.macro PASS offset
  mov \offset(%esp), %eax
  mov \offset + 4(%esp), %edx
  mov %eax, (%esp)
  mov %edx, 4(%esp)
.endm
  PASS 16
  call coshim_switch_context
  PASS 28
  call *24(%esp)
  mov 12(%esp), %ecx
  add $16, %esp
  .cfi_adjust_cfa_offset -16
  .cfi_register %eip, %ecx
  jmp *%ecx
END coshim_switch_context_then

FUNCTION coshim_make_context
  mov 4(%esp), %eax
  and $-16, %eax
  sub $(EIP + 4), %eax
  stmxcsr MXCSR(%eax)
  fnstcw X87_MODE(%eax)
  mov 8(%esp), %ecx
  mov %ecx, EBX(%eax)
  mov 12(%esp), %ecx
  mov %ecx, ESI(%eax)
  movl $0, EBP(%eax)
  call 1f  // There is no addressing relative to eip.
1:
  .cfi_adjust_cfa_offset 4
  pop %ecx
  .cfi_adjust_cfa_offset -4
  add $(.Lstart - 1b), %ecx
  mov %ecx, EIP(%eax)
  ret
END coshim_make_context

FUNCTION coshim_context_start
  .cfi_undefined %eip
  nop  // Unwinders look one byte before a return address.
.Lstart:
  sub $12, %esp
  push %esi
  call *%ebx
  ud2
END coshim_context_start
