// Built with AddressSanitizer, which keeps its own account of threads and their stacks.
#include "tests/behaviour/harness.h"

int main(void) {
  int ends[2];
  unix_pair(ends);
  for (int i = 0; i < 2; i++) CHECK_READ_WAITS(ends[i], ends[!i]);
}
