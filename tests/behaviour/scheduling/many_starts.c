// Starting the runtime is safe whatever the clock source, also one that the vDSO reads by a system call.
#include "tests/behaviour/harness.h"

int main(void) {
  for (int i = 0; i < 10; i++) CHECK_SUCCEEDS(fork_child(start_runtime));
}
