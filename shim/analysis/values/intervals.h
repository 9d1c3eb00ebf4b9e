// intervals.h: sets of integers. Addresses are integers too, so one set can hold null and two buffers.
#pragma once

#include <optional>

#include "shim/analysis/image/arena.h"

namespace coshim::analysis {

// Wide enough that sums of 64-bit numbers are exact.
using Wide = __int128;

constexpr Wide kInfinite = Wide{1} << 100;
constexpr Wide modulus(int width) { return Wide{1} << 8 * width; }
constexpr Wide max_of(int width) { return modulus(width) / 2 - 1; }
constexpr Wide min_of(int width) { return -modulus(width) / 2; }
constexpr int64_t sign_extend(Wide bits, int width) {
  return static_cast<int64_t>(static_cast<uint64_t>(bits) << (64 - 8 * width)) >> (64 - 8 * width);
}
constexpr Wide floor_divide(Wide a, Wide b) { return a / b - (a % b != 0 && (a < 0) != (b < 0)); }

// What a descriptor or FILE of the handler's own leads to. Arithmetic makes a plain number of it.
enum class Handle : uint8_t { kNone, kClient, kFile, kClientStream, kFileStream };

struct Interval {
  Wide lo = 1, hi = 0;
  uint32_t stride = 1;
  Handle handle = Handle::kNone;

  bool empty() const { return lo > hi; }
  bool includes(const Interval& other) const;
  Interval clipped(Wide least, Wide most) const;
};

// Sorted by `lo`.
using Intervals = Vector<Interval>;

Interval hull_of(const Intervals& set);
bool includes(const Intervals& set, const Intervals& other);
Intervals unite(Intervals set, const Intervals& other);
// Unites them, and lets what has grown leap to the first of `stops` beyond it, so that loops settle.
Intervals widen(const Intervals& old, const Intervals& next, const Vector<Wide>& stops);

}  // namespace coshim::analysis
