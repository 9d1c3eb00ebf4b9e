// libgomp spins, and makes futex calls with its own syscall instructions.
#include "tests/behaviour/harness.h"

int main(void) {
  long sum = 0, entered = 0;
#pragma omp parallel num_threads(4)
  for (int round = 0; round < 5; round++) {
#pragma omp for reduction(+ : sum) schedule(dynamic, 100)
    for (int i = 0; i < 10000; i++) sum += i;
#pragma omp critical
    {
      const long before = entered;
      usleep(100);
      entered = before + 1;
    }
  }
  CHECK_EQ(sum, 5 * 49995000L);
  CHECK_EQ(entered, 20);
}
