// A set of addresses, as sorted ranges.
#pragma once

#include <cstddef>
#include <cstdint>

namespace coshim::threads {

// Its memory lasts as long as the process.
class RangeSet {
 public:
  bool empty() const { return count_ == 0; }
  bool contains(uintptr_t address) const;
  // Puts [begin, end) in or out. False, with nothing changed, when memory has run out.
  [[nodiscard]] bool assign(uintptr_t begin, uintptr_t end, bool inside);

 private:
  // Sorted. An address is inside if an odd number of these are at or below it.
  uintptr_t* edges_ = nullptr;
  size_t count_ = 0;
  size_t capacity_ = 0;
};

}  // namespace coshim::threads
