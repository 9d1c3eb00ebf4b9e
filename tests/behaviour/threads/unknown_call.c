// Trying a call that the kernel lacks leaves a thread as it was.
#include "tests/behaviour/harness.h"

static atomic_int tried;

static void try_and_rest(void) {
  CHECK_FAILS(syscall(1000), ENOSYS);
  CHECK_FAILS(syscall(-1), ENOSYS);
  ++tried;
  block_forever();
}

int main(void) {
  for (int i = 1; i <= 32; i++) {
    spawn(try_and_rest);
    AWAIT(tried == i);
  }
}
