#include "core/stopwatch.h"

namespace coshim {
namespace {

// This bounds the error, whatever the counter does.
constexpr Nanoseconds kLongestEstimate = 100 * kMicrosecond;
constexpr Nanoseconds kShortestMeasurement = 10 * kMillisecond;

}  // namespace

// A rate's cycles are counted from before its first clock reading until after its last, so that a delay
// makes estimates early and never late.
Nanoseconds Stopwatch::read_exactly() {
  base_ = now();
  cycles_at_base_ = cycle_count();
  if (cycles_at_base_ == 0) rate_ = longest_count_ = 0;
  if (const Nanoseconds span = base_ - measured_from_; span >= kShortestMeasurement) {
    const auto cycles = static_cast<int64_t>(cycles_at_base_ - cycles_when_measured_from_);
    if (span < kSecond) rate_ = cycles > 0 ? (span << kRateShift) / cycles : 0;
    longest_count_ = rate_ != 0 ? (kLongestEstimate << kRateShift) / rate_ : 0;
    cycles_when_measured_from_ = cycle_count();
    measured_from_ = now();
  }
  return latest_ = std::max(latest_, base_);
}

}  // namespace coshim
