// Threads free each other's memory while the allocator takes its own locks. Also run on jemalloc.
#include "tests/behaviour/harness.h"

enum { kSlots = 64 };
static _Atomic(unsigned char*) slots[kSlots];

static void churn(long index) {
  unsigned seed = index;
  for (int i = 0; i < 2000; i++) {
    const size_t size = 1 << (3 + rand_r(&seed) % (i % 100 ? 10 : 16));
    unsigned char* block = memset(malloc(size), __builtin_ctzl(size), size);
    block = atomic_exchange(&slots[rand_r(&seed) % kSlots], block);
    if (block) CHECK_EQ(block[(1 << block[0]) - 1], block[0]);
    free(block);
    if (i % 200 == 0) usleep(50);
  }
}

int main(void) {
  for (int round = 0; round < 3; round++) in_parallel(8, churn);
}
