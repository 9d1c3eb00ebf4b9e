// Memory outside the stack of which each connection has its own copy. A copy is kept as its differences
// from the memory at the first accept, so a large buffer costs only as much as was put in it.
#pragma once

#include <cstddef>
#include <span>

#include "shim/analysis/analysis.h"

namespace coshim::overlap {

class Scratch {
 public:
  struct Copy {
    char* runs = nullptr;
    size_t bytes = 0;
  };

  Scratch() = default;
  Scratch(const Scratch&) = delete;
  ~Scratch();

  // Remembers how these ranges, errno, h_errno and the state of unwinding are now. False without memory.
  [[nodiscard]] bool remember(std::span<const code::Range> ranges);

  // Both leave the memory as it was remembered. False, with nothing changed, when memory has run out.
  [[nodiscard]] bool take(Copy& copy);
  void reset();

  // Puts a copy back, over memory that is as it was remembered.
  static void put_back(Copy& copy);
  static void discard(Copy& copy);

 private:
  struct Run {
    char* address;
    const char* original;
    size_t size;
  };

  void add(void* address, size_t size);
  size_t find_changes();

  static constexpr size_t kOwnRanges = 4;
  Run ranges_[analysis::Verdict::kMaxScratch + kOwnRanges] = {};
  size_t range_count_ = 0;
  Run* changes_ = nullptr;  // The originals follow these, in one block.
  size_t block_bytes_ = 0;
};

}  // namespace coshim::overlap
