#include "shim/analysis/values/intervals.h"

#include <algorithm>
#include <numeric>

namespace coshim::analysis {
namespace {

constexpr size_t kMostIntervals = 256;

uint64_t step_of(const Interval& interval) { return interval.lo == interval.hi ? 0 : interval.stride; }
Wide gap_between(const Interval& a, const Interval& b) { return std::max(a.lo - b.hi, b.lo - a.hi); }

Interval merged(const Interval& a, const Interval& b) {
  const Wide apart = std::max(a.lo - b.lo, b.lo - a.lo);
  const uint64_t stride =
      std::gcd(std::gcd(step_of(a), step_of(b)), apart > UINT32_MAX ? 1 : uint64_t(apart));
  return {std::min(a.lo, b.lo), std::max(a.hi, b.hi), static_cast<uint32_t>(std::max<uint64_t>(stride, 1)),
          a.handle == b.handle ? a.handle : Handle::kNone};
}

}  // namespace

bool Interval::includes(const Interval& other) const {
  return lo <= other.lo && other.hi <= hi && handle == other.handle &&
         (stride == 1 || ((other.lo - lo) % stride == 0 && step_of(other) % stride == 0));
}

Interval Interval::clipped(Wide least, Wide most) const {
  Interval result = *this;
  if (least > lo) result.lo = stride == 1 ? least : lo - floor_divide(lo - least, stride) * stride;
  if (most < hi) result.hi = stride == 1 ? most : lo + floor_divide(most - lo, stride) * stride;
  return result;
}

Interval hull_of(const Intervals& set) {
  return set.empty() ? Interval{} : std::accumulate(set.begin() + 1, set.end(), set.front(), merged);
}

bool includes(const Intervals& set, const Intervals& other) {
  return std::ranges::all_of(other, [&](const Interval& part) {
    return std::ranges::any_of(set, [&](const Interval& whole) { return whole.includes(part); });
  });
}

Intervals unite(Intervals set, const Intervals& other) {
  set.insert(set.end(), other.begin(), other.end());
  std::ranges::sort(set, {}, &Interval::lo);
  Intervals result;
  for (const Interval& part : set) {
    const auto touching = std::ranges::find_if(result, [&](const Interval& earlier) {
      return earlier.handle == part.handle && part.lo <= earlier.hi + earlier.stride;
    });
    touching != result.end() ? void(*touching = merged(*touching, part)) : result.push_back(part);
  }
  return result.size() > kMostIntervals ? Intervals{hull_of(result)} : result;
}

Intervals widen(const Intervals& old, const Intervals& next, const Vector<Wide>& stops) {
  Intervals leaps;
  for (const Interval& part : next) {
    if (includes(old, {part})) continue;
    const Interval& nearest =
        *std::ranges::min_element(old, {}, [&](const Interval& other) { return gap_between(other, part); });
    Interval leap = merged(nearest, part);
    Wide least = -kInfinite;
    Wide most = kInfinite;
    for (const Wide stop : stops) {
      if (stop <= leap.lo) least = std::max(least, stop);
      if (stop >= leap.hi) most = std::min(most, stop);
    }
    if (part.lo < nearest.lo) leap.lo -= (leap.lo - least) / leap.stride * leap.stride;
    if (part.hi > nearest.hi) leap.hi += (most - leap.hi) / leap.stride * leap.stride;
    leaps.push_back(leap);
  }
  return unite(old, leaps);
}

}  // namespace coshim::analysis
