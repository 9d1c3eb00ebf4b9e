#include "shim/threads/futex/range_set.h"

#include <algorithm>
#include <cstring>

#include "core/memory.h"

namespace coshim::threads {

bool RangeSet::contains(uintptr_t address) const {
  return (std::upper_bound(edges_, edges_ + count_, address) - edges_) % 2 != 0;
}

bool RangeSet::assign(uintptr_t begin, uintptr_t end, bool inside) {
  if (begin >= end) return true;
  const size_t first = std::lower_bound(edges_, edges_ + count_, begin) - edges_;
  const size_t last = std::upper_bound(edges_, edges_ + count_, end) - edges_;
  const bool opens = (first % 2 != 0) != inside;
  const bool closes = (last % 2 != 0) != inside;
  const size_t count = count_ - (last - first) + opens + closes;
  if (count > capacity_) {
    auto* larger = static_cast<uintptr_t*>(allocate(2 * count * sizeof *edges_));
    if (!larger) return false;
    std::copy_n(edges_, count_, larger);
    release(edges_, capacity_ * sizeof *edges_);
    edges_ = larger;
    capacity_ = 2 * count;
  }
  if (last != count_)
    std::memmove(edges_ + first + opens + closes, edges_ + last, (count_ - last) * sizeof *edges_);
  if (opens) edges_[first] = begin;
  if (closes) edges_[first + opens] = end;
  count_ = count;
  return true;
}

}  // namespace coshim::threads
