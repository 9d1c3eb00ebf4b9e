// long coshim_syscall(a0, a1, a2, a3, a4, a5, number)
#include "asm/macros/function.inc"

// Above the four saved registers and the return address.
#define ARGUMENT(index) (20 + 4 * index)(%esp)

FUNCTION coshim_syscall
  .irp register, ebp, edi, esi, ebx
    push %\register
    .cfi_adjust_cfa_offset 4
    .cfi_rel_offset %\register, 0
  .endr
  mov ARGUMENT(0), %ebx
  mov ARGUMENT(1), %ecx
  mov ARGUMENT(2), %edx
  mov ARGUMENT(3), %esi
  mov ARGUMENT(4), %edi
  mov ARGUMENT(5), %ebp
  mov ARGUMENT(6), %eax
  call *%gs:0x10  // The vDSO's entry, where the i386 thread ABI keeps it. `int $0x80` is far slower.
  .irp register, ebx, esi, edi, ebp
    pop %\register
    .cfi_adjust_cfa_offset -4
    .cfi_restore %\register
  .endr
  ret
END coshim_syscall
