// Finds a thread that has one of 64 marks, without going through all threads. It is a tree over the table's
// slots, in which a node has every mark that a thread below it has been given. Marks are not taken away: a
// search drops those that it finds to be stale, so its cost is paid for by the calls that gave them.
#pragma once

#include <cstddef>
#include <cstdint>

namespace coshim::threads {

// Zero bytes are an empty one, and only as many as bytes_for gives need be there.
class ThreadIndex {
 public:
  static constexpr int kFanOutBits = 4;
  static constexpr int kLevels = 5;
  static constexpr size_t kSlots = size_t{1} << (kFanOutBits * kLevels);

  // For a multiple of 256 slots.
  static constexpr size_t bytes_for(size_t slots) {
    return (start_of(1) + slots / kFanOut) * sizeof(uint64_t);
  }

  void mark(size_t slot, uint64_t marks) {
    for (int level = 1; level <= kLevels; ++level) node(level, slot >> (kFanOutBits * level)) |= marks;
  }

  // Calls `accept` for the slots whose `marks_of` has one of these, until that returns true.
  template <class Marks, class Predicate>
  bool find(uint64_t marks, Marks marks_of, Predicate accept) {
    return search<kLevels>(0, marks, marks_of, accept);
  }

 private:
  static constexpr size_t kFanOut = size_t{1} << kFanOutBits;

  // The root comes first, and each level follows the one above it.
  static constexpr size_t start_of(int level) {
    return ((kSlots >> (kFanOutBits * level)) - 1) / (kFanOut - 1);
  }
  uint64_t& node(int level, size_t index) { return nodes_[start_of(level) + index]; }

  template <int kLevel, class Marks, class Predicate>
  bool search(size_t index, uint64_t marks, Marks& marks_of, Predicate& accept) {
    if (!(node(kLevel, index) & marks)) return false;
    uint64_t left = 0;
    for (size_t child = index * kFanOut; child < (index + 1) * kFanOut; ++child) {
      if constexpr (kLevel == 1) {
        const uint64_t own = marks_of(child);
        if ((own & marks) && accept(child)) return true;
        left |= own;
      } else {
        if (search<kLevel - 1>(child, marks, marks_of, accept)) return true;
        left |= node(kLevel - 1, child);
      }
    }
    node(kLevel, index) = left;
    return false;
  }

  uint64_t nodes_[(kSlots - 1) / (kFanOut - 1)];
};

}  // namespace coshim::threads
