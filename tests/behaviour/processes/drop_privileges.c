// setuid and its kin change every kernel thread, busy, blocked or spare, and none can go back.
#include <grp.h>

#include "tests/behaviour/harness.h"
#include "tests/behaviour/support/kernel_threads.h"

enum { kNobody = 65534 };

static void spin(void) {
  static atomic_long turns;
  for (;;) ++turns;
}

static void wait_for_lock(void) { CHECK(flock(open("held", O_RDONLY), LOCK_EX) && !"returned"); }

static void expect_dropped(void) {
  CHECK(getuid() == kNobody && geteuid() == kNobody && getegid() == kNobody);
  CHECK_EQ(getgroups(0, NULL), 1);
  CHECK_FAILS(open("held", O_RDONLY), EACCES);
}

static void drop(void) {
  CHECK_0(seteuid(kNobody));
  CHECK_0(seteuid(0));
  CHECK_0(setgroups(1, &(gid_t){kNobody}));
  CHECK_0(setgid(kNobody));
  CHECK_0(setuid(kNobody));
  CHECK(every_kernel_thread_has("Uid", kNobody) && every_kernel_thread_has("Gid", kNobody));
  CHECK_FAILS(setuid(0), EPERM);
}

int main(void) {
  if (geteuid() || setegid(kNobody) || setegid(0)) skip("needs root");
  after_blocking_in_kernel(do_nothing);
  CHECK_0(flock(creat("held", 0600), LOCK_EX));
  spawn(spin);
  spawn(block_forever);
  spawn_blocked(wait_for_lock);
  join(spawn(drop));
  expect_dropped();
  after_blocking_in_kernel(expect_dropped);
  CHECK(every_kernel_thread_has("Uid", kNobody));
}
