// A key stays within reach of the thread that added it, whether or not there were other threads then.
#include <linux/keyctl.h>

#include "tests/behaviour/harness.h"

static long add_key(int keyring) {
  const long key = syscall(SYS_add_key, "user", "test", "secret", 6, keyring);
  if (key < 0) skip("no keyrings");
  return key;
}

static void expect_readable(long key) {
  char text[8];
  for (int i = 0; i < 5; i++, usleep(200))
    CHECK_EQ(syscall(SYS_keyctl, KEYCTL_READ, key, text, sizeof text), 6);
}

static void test(void) { expect_readable(add_key(KEY_SPEC_PROCESS_KEYRING)); }

int main(void) {
  const long early = add_key(KEY_SPEC_THREAD_KEYRING);
  join(spawn(test));
  expect_readable(early);
}
