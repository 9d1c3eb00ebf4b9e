// The GS base is inherited and then each thread's own, however it is set. So is an FS base set by wrfsbase.
#include <asm/prctl.h>

#include "tests/behaviour/harness.h"

static long gs_base(void) {
  long base;
  __asm__ volatile("rdgsbase %0" : "=r"(base));
  return base;
}

// Nothing of libc's can run until the base is back.
static long fs_base_after_sleep(long base) {
  long saved, seen, number = SYS_nanosleep;
  __asm__ volatile("rdfsbase %0; wrfsbase %3; syscall; rdfsbase %1; wrfsbase %0"
                   : "=&r"(saved), "=&r"(seen), "+a"(number)
                   : "r"(base), "D"(&(struct timespec){0, 100000}), "S"(0)
                   : "rcx", "r11", "memory");
  return seen;
}

static void test(long index) {
  const long base = index << 12;
  CHECK_EQ(gs_base(), 0x7000);
  if (index % 2 == 0) __asm__ volatile("wrgsbase %0" : : "r"(base));
  if (index % 2 != 0) CHECK_0(syscall(SYS_arch_prctl, ARCH_SET_GS, base));
  for (int i = 0; i < 20; i++) {
    CHECK_EQ(fs_base_after_sleep(base), base);
    CHECK_EQ(gs_base(), base);
  }
}

int main(void) {
  CHECK_0(syscall(SYS_arch_prctl, ARCH_SET_GS, 0x7000));
  in_parallel(4, test);
  CHECK_EQ(gs_base(), 0x7000);
}
