// File servers change one thread's user, with a raw call, setfsuid or capset. The others keep theirs.
#include <linux/capability.h>
#include <sys/fsuid.h>

#include "tests/behaviour/harness.h"
#include "tests/behaviour/support/kernel_threads.h"

enum { kNobody = 65534 };

static void expect_denied(void) {
  usleep(500);
  CHECK_FAILS(open("secret", O_RDONLY), EACCES);
}

static void expect_allowed(void) { close(CHECK_OK(open("secret", O_RDONLY))); }

static void test(long way) {
  struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, 0};
  if (way == 0) CHECK_0(syscall(SYS_setresuid, -1, kNobody, -1));
  if (way == 1) CHECK_0(setfsuid(kNobody));
  if (way == 2) CHECK_0(syscall(SYS_capset, &header, (struct __user_cap_data_struct[2]){0}));
  for (int i = 0; i < 10; i++) {
    if (way < 3)
      on_new_and_main_thread(expect_denied);
    else
      usleep(1000), expect_allowed();
  }
}

int main(void) {
  CHECK_OK(creat("secret", 0));
  if (open("secret", O_RDONLY) < 0 || setegid(kNobody) || setegid(0)) skip("needs root");
  in_parallel(5, test);
  after_blocking_in_kernel(expect_allowed);
}
