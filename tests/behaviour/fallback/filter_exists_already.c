// A filter that the program installs before its first thread might kill any call of the runtime's.
#include "tests/behaviour/harness.h"
#include "tests/behaviour/support/filter.h"

static void expect_refusal(void) { CHECK_FAILS(syscall(SYS_getppid), EPERM); }

int main(void) {
  filter_getppid(SECCOMP_RET_ERRNO | EPERM, 0);
  on_new_and_main_thread(expect_refusal);
}
