// Vector and x87 registers, errno and the rounding mode survive being pre-empted and moved.
#include <fenv.h>

#include "tests/behaviour/harness.h"

typedef long Vector __attribute__((vector_size(64)));
enum { kThreads = 4, kRounds = 3 };
static atomic_int turn;

__attribute__((target_clones("avx512f", "avx2", "default"))) static void compute(long index) {
  const Vector step = (Vector){1, 2, 3, 4, 5, 6, 7, 8} * (index + 1);
  Vector sum = {0};
  long double extended = 0;
  long steps = 0;
  fesetround(index % 2 ? FE_UPWARD : FE_DOWNWARD);
  errno = 100 + index;
  for (int round = 0; round < kRounds; round++, ++turn)
    for (; turn % kThreads != index; steps++) sum += step, extended += index;
  for (int lane = 0; lane < 8; lane++) CHECK_EQ(sum[lane], step[lane] * steps);
  CHECK_EQ(extended, index * steps);
  CHECK_EQ(*(volatile int*)&errno, 100 + index);
  CHECK_EQ(fegetround(), index % 2 ? FE_UPWARD : FE_DOWNWARD);
}

static void start(long index) { compute(index); }

int main(void) { in_parallel(kThreads, start); }
