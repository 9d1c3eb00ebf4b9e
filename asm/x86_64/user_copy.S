// Most copies are of 1, 2, 4, 8 or 16 bytes, for which `rep movsb` is slow to start. A futex word is one load.
#include "asm/macros/function.inc"

FUNCTION coshim_user_copy
  jmp 2f
1:
  mov (%rsi), %rax
  mov %rax, (%rdi)
  add $8, %rsi
  add $8, %rdi
  sub $8, %rdx
2:
  lea -8(%rdx), %rax
  cmp $256, %rax
  jb 1b
  cmp $4, %rdx
  je 3f
  cmp $2, %rdx
  je 5f
  cmp $1, %rdx
  je 6f
  mov %rdx, %rcx
  jrcxz 4f
  rep movsb
  jmp 4f
6:
  movzbl (%rsi), %eax
  mov %al, (%rdi)
  jmp 4f
5:
  movzwl (%rsi), %eax
  mov %ax, (%rdi)
  jmp 4f
3:
  mov (%rsi), %eax
  mov %eax, (%rdi)
4:
  mov $1, %eax
  ret
LABEL coshim_user_copy_failed
  xor %eax, %eax
  ret
END coshim_user_copy
