#include "shim/x86_64/patch/near.h"

#include <sys/mman.h>

#include <algorithm>

namespace coshim::patch {

uintptr_t map_near(code::Range extent, size_t size) {
  const auto attempt = [&](uintptr_t hint) -> uintptr_t {
    void* memory = mmap(reinterpret_cast<void*>(hint & -kPageSize), size, PROT_READ | PROT_WRITE,
                        MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (memory == MAP_FAILED) return 0;
    const auto begin = reinterpret_cast<uintptr_t>(memory);
    const size_t span = std::max(extent.end, begin + size) - std::min(extent.begin, begin);
    if (span < INT32_MAX - kPageSize) return begin;
    munmap(memory, size);
    return 0;
  };
  // The kernel's own choice is near a library, unless the program has mapped gigabytes since it started.
  uintptr_t memory = attempt(0);
  // Above comes last, since the heap grows up from the program.
  for (const bool is_below : {true, false}) {
    const size_t farthest = is_below ? std::min<size_t>(extent.begin, INT32_MAX) : INT32_MAX;
    for (size_t distance = size; memory == 0 && distance < farthest; distance += distance / 4)
      memory = attempt(is_below ? extent.begin - distance : extent.end + distance);
  }
  return memory;
}

}  // namespace coshim::patch
