// A thread that spends nearly all its time in short calls that never sleep still lets the others run.
#include <sys/mman.h>

#include "tests/behaviour/harness.h"

static atomic_bool is_done;

static void map_and_unmap(void) {
  enum { kBytes = 1 << 20 };
  for (int round = 0; round < 1500; round++) {
    void* pages =
        mmap(NULL, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    CHECK_0(munmap(pages, kBytes));
  }
  is_done = true;
}

int main(void) {
  const pthread_t thread = spawn(map_and_unmap);
  while (!is_done) sleep_ms(1);
  join(thread);
}
