// libnuma sets a memory policy and puts it back when it loads. Later threads are coroutines even so.
#include <linux/mempolicy.h>

#include "tests/behaviour/harness.h"

int main(void) {
  start_runtime();
  if (syscall(SYS_set_mempolicy, MPOL_LOCAL, NULL, 0)) skip("no memory policies");
  CHECK_0(syscall(SYS_set_mempolicy, MPOL_DEFAULT, NULL, 0));
  for (int i = 0; i < 50; i++) spawn(block_forever);
}
