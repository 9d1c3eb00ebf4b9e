// The flag that makes misaligned accesses fault is each thread's own, and changes no other fault.
#include "tests/behaviour/harness.h"

enum { kAlignmentCheck = 1 << 18 };

#define BEGIN_CHECKING "lea -128(%%rsp), %%rsp; pushf; orl $1 << 18, (%%rsp); popf; "

static long flags_after_sleep(void) {
  long flags, number = SYS_nanosleep;
  __asm__ volatile(BEGIN_CHECKING
                   "syscall; pushf; mov (%%rsp), %0; andl $~(1 << 18), (%%rsp); popf; lea 128(%%rsp), %%rsp"
                   : "=&r"(flags), "+a"(number)
                   : "D"(&(struct timespec){0, 100000}), "S"(0)
                   : "rcx", "r11", "memory");
  return flags;
}

static void test(long index) {
  for (int i = 0; i < 20; i++) {
    if (index % 2 == 0) CHECK(flags_after_sleep() & kAlignmentCheck);
    usleep(50);
    CHECK_0(__builtin_ia32_readeflags_u64() & kAlignmentCheck);
  }
}

HANDLER(leave) { __asm__ volatile("syscall" : : "a"(SYS_exit_group), "D"(number != SIGSEGV)); }

static void fault(void) {
  start_runtime();
  __asm__ volatile(BEGIN_CHECKING "movl $0, 0" : : : "memory");
}

int main(void) {
  in_parallel(4, test);
  set_limit(RLIMIT_CORE, 0);
  CHECK_DIES_OF(fork_child(fault), SIGSEGV);
  handle(SIGSEGV, leave, 0);
  CHECK_SUCCEEDS(fork_child(fault));
}
