// A thread's rights to protection keys hold in calls that it makes in line, but not in its signal handlers.
#include "tests/behaviour/harness.h"

static int key;

static long call_in_line(long number, long a, const void* b, long c) {
  __asm__ volatile("syscall" : "+a"(number) : "D"(a), "S"(b), "d"(c) : "rcx", "r11", "memory");
  return number;
}

HANDLER(expect_default_rights) { CHECK_EQ(pkey_get(key), PKEY_DISABLE_ACCESS); }

static void test(void) {
  int ends[2];
  CHECK_0(pipe(ends));
  key = call_in_line(SYS_pkey_alloc, 0, NULL, 0);
  if (key < 0) skip("no protection keys");
  char* page = forbidden_page();
  CHECK_0(pkey_mprotect(page, 4096, PROT_READ | PROT_WRITE, key));
  *page = 'x';
  CHECK_EQ(call_in_line(SYS_write, ends[1], page, 1), 1);
  CHECK_0(raise(SIGUSR1));
  CHECK_0(pkey_get(key));
  CHECK_0(pkey_set(key, PKEY_DISABLE_WRITE));
  CHECK_EQ(call_in_line(SYS_read, ends[0], page, 1), -EFAULT);
}

int main(void) {
  handle(SIGUSR1, expect_default_rights, 0);
  on_new_and_main_thread(test);
}
