// The program's own syscall instruction parks, and keeps the red zone and all but rax, rcx and r11.
#include "tests/behaviour/harness.h"

struct Registers {
  long general[12];  // rdi, rsi, rdx, rbx, rbp, r8 to r10, r12 to r15
  long vector[32];
  long red_zone[16];
};

// Loads the registers from the first argument, makes the call, and stores them back.
long call_with(struct Registers* registers, long number);
__asm__(
    ".macro each_general op\n"
    "  .set at, 0\n"
    "  .irp r, rdi,rsi,rdx,rbx,rbp,r8,r9,r10,r12,r13,r14,r15\n"
    "    .if \\op\n mov %\\r, at(%rcx)\n .else\n mov at(%rcx), %\\r\n .endif\n"
    "    .set at, at + 8\n"
    "  .endr\n"
    ".endm\n"
    ".macro each_vector op\n"
    "  .irp n, 0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15\n"
    "    .if \\op\n"
    "      movups %xmm\\n, 96+16*\\n(%rcx)\n mov -128+8*\\n(%rsp), %r11\n mov %r11, 352+8*\\n(%rcx)\n"
    "    .else\n"
    "      movups 96+16*\\n(%rcx), %xmm\\n\n mov 352+8*\\n(%rcx), %r11\n mov %r11, -128+8*\\n(%rsp)\n"
    "    .endif\n"
    "  .endr\n"
    ".endm\n"
    ".pushsection .text\n"
    ".type call_with, @function\n"
    "call_with:\n"
    "  .cfi_startproc\n"
    "  .irp r, rbx,rbp,r12,r13,r14,r15,rdi\n push %\\r\n .cfi_adjust_cfa_offset 8\n .cfi_rel_offset \\r, 0\n "
    ".endr\n"
    "  mov %rdi, %rcx\n mov %rsi, %rax\n"
    "  each_general 0\n each_vector 0\n"
    "  syscall\n"
    "  mov (%rsp), %rcx\n"
    "  each_general 1\n each_vector 1\n"
    "  .irp r, rdi,r15,r14,r13,r12,rbp,rbx\n pop %\\r\n .cfi_adjust_cfa_offset -8\n .endr\n"
    "  ret\n"
    "  .cfi_endproc\n"
    ".size call_with, . - call_with\n"
    ".popsection\n");

static long checked_call(long number, long first, long second, long third) {
  struct Registers before;
  for (size_t i = 0; i < sizeof before; i++) ((char*)&before)[i] = i * 7 + first;
  memcpy(before.general, (long[]){first, second, third}, 3 * sizeof(long));
  struct Registers after = before;
  const long result = call_with(&after, number);
  CHECK_0(memcmp(&before, &after, sizeof before));
  return result;
}

static void test(long index) {
  int ends[2];
  char byte;
  unix_pair(ends);
  put_later(ends[1]);
  CHECK_EQ(checked_call(SYS_read, ends[0], (long)&byte, 1), 1);
  CHECK_0(checked_call(SYS_nanosleep, (long)&kShort, 0, 0));
  CHECK_EQ(checked_call(SYS_gettid, index, 0, 0), gettid());
  errno = 0;
  CHECK_EQ(checked_call(SYS_close, -1, 0, 0), -EBADF);
  CHECK_0(errno);
}

int main(void) { in_parallel(32, test); }
