// The x87's exception flags are each thread's own, and do not trap in a thread that unmasks them.
#include <fenv.h>

#include "tests/behaviour/harness.h"

static void test(long index) {
  volatile long double zero = 0, quotient = 0;
  if (index % 2 == 0) feenableexcept(FE_DIVBYZERO);
  if (index % 2 != 0) quotient = 1 / zero;
  for (int i = 0; i < 50; i++) {
    usleep(50);
    CHECK_EQ(fetestexcept(FE_DIVBYZERO) != 0, quotient != 0);
  }
}

int main(void) { in_parallel(4, test); }
