// Under PR_SET_MDWE, as with systemd's MemoryDenyWriteExecute, libc cannot be patched.
#include "tests/behaviour/harness.h"

int main(void) {
  enum { kSetMdwe = 65, kRefuseExecGain = 1 };
  if (prctl(kSetMdwe, kRefuseExecGain, 0, 0, 0)) skip("no PR_SET_MDWE");
  int ends[2];
  unix_pair(ends);
  for (int i = 0; i < 2; i++) CHECK_READ_WAITS(ends[i], ends[!i]);
}
