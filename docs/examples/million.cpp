// A million coroutines alive at once on one shared stack, and the memory that each takes.
#include <co_routine.h>
#include <unistd.h>

#include <cstdio>
#include <fstream>
#include <vector>

static long finished;

static void* work(void*) {
  co_yield_ct();
  ++finished;
  return nullptr;
}

static long resident_bytes() {
  long all = 0, resident = 0;
  std::ifstream("/proc/self/statm") >> all >> resident;
  return resident * getpagesize();
}

int main() {
  constexpr long kCount = 1000000;
  std::vector<stCoRoutine_t*> coroutines(kCount);
  stCoRoutineAttr_t attributes;
  attributes.share_stack = co_alloc_sharestack(1, 128 * 1024);
  const long before = resident_bytes();
  for (stCoRoutine_t*& co : coroutines) {
    if (!attributes.share_stack || co_create(&co, &attributes, work, nullptr) != 0) {
      std::perror("million");
      return 1;
    }
    co_resume(co);
  }
  std::printf("%ld bytes each, with the live stack\n", (resident_bytes() - before) / kCount);
  for (stCoRoutine_t* co : coroutines) {
    co_resume(co);
    co_release(co);
  }
  std::printf("%ld finished\n", finished);
  return co_free_sharestack(attributes.share_stack);
}
