// long coshim_syscall(a0, a1, a2, a3, a4, a5, number), and a twin that a seccomp filter can tell from it.
#include "asm/macros/function.inc"

.irp name, coshim_syscall, coshim_program_syscall
FUNCTION \name
  mov 8(%rsp), %rax
  mov %rcx, %r10
  syscall
LABEL \name\()_return
  ret
END \name
.endr
