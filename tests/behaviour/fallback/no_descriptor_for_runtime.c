// The first thread is made when the process has no descriptor to spare.
#include "tests/behaviour/harness.h"

int main(void) {
  int ends[2];
  struct rlimit none = {32, 32};
  unix_pair(ends);
  CHECK_0(setrlimit(RLIMIT_NOFILE, &none));
  while (dup(0) >= 0) {
  }
  for (int i = 0; i < 2; i++) CHECK_READ_WAITS(ends[i], ends[!i]);
  closefrom(3);
}
