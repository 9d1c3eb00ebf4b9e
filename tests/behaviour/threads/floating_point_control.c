// Rounding modes and exception flags are inherited, and then each thread's own.
#include <fenv.h>
#include <fpu_control.h>
#include <xmmintrin.h>

#include "tests/behaviour/harness.h"

static void test(long index) {
  CHECK_EQ(fegetround(), FE_UPWARD);
  CHECK_EQ(_MM_GET_ROUNDING_MODE(), _MM_ROUND_UP);
  const unsigned sse = _MM_MASK_MASK | index << 13 | (index % 2 ? _MM_FLUSH_ZERO_ON : _MM_EXCEPT_DIV_ZERO);
  const fpu_control_t x87 = (_FPU_DEFAULT & ~_FPU_RC_ZERO) | (3 - index) << 10;
  _mm_setcsr(sse);
  _FPU_SETCW(x87);
  for (int i = 0; i < 20; i++) {
    usleep(100);
    fpu_control_t now;
    _FPU_GETCW(now);
    CHECK_EQ(now, x87);
    CHECK_EQ(_mm_getcsr(), sse);
  }
}

int main(void) {
  CHECK_0(fesetround(FE_UPWARD));
  in_parallel(4, test);
  CHECK_EQ(fegetround(), FE_UPWARD);
}
