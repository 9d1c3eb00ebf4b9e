// A descriptor that is closed under a blocked read no longer counts towards the limit.
#include "tests/behaviour/harness.h"

enum { kLimit = 32, kReaders = 8 };
static int ends[2];

static void reader(void) { read_byte(ends[0]); }

int main(void) {
  closefrom(3);
  set_limit(RLIMIT_NOFILE, kLimit);
  for (int i = 0; i < kReaders; i++) {
    unix_pair(ends);
    spawn_blocked(reader);
    CHECK_0(close(ends[0]));
  }
  for (int held = 3 + kReaders; held < kLimit; held++) CHECK_OK(dup(0));
  CHECK_FAILS(dup(0), EMFILE);
  closefrom(3);
}
