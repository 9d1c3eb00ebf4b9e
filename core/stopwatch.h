// The monotonic clock, read more cheaply and a little less exactly. For a short while after each true
// reading it counts the processor's cycles instead, at a rate that it has measured. It never runs backwards.
#pragma once

#include <algorithm>
#include <cstdint>

#include "asm/syscall.h"
#include "core/clock.h"

namespace coshim {

class Stopwatch {
 public:
  Nanoseconds read() {
    const uint64_t cycles = cycle_count() - cycles_at_base_;
    if (cycles >= longest_count_) [[unlikely]]
      return read_exactly();
    return latest_ = std::max<Nanoseconds>(latest_, base_ + (cycles * rate_ >> kRateShift));
  }

  Nanoseconds read_exactly();

 private:
  static constexpr int kRateShift = 20;

  // 0 where there is no counter to rely on.
  static uint64_t cycle_count() {
#ifdef __x86_64__
    if (clock_reader != read_clock_by_call) return x86_64::cycle_count();
#endif
    return 0;
  }

  Nanoseconds latest_ = 0;
  Nanoseconds base_ = 0;
  uint64_t cycles_at_base_ = 0;
  uint64_t rate_ = 0;
  uint64_t longest_count_ = 0;
  Nanoseconds measured_from_ = 0;
  uint64_t cycles_when_measured_from_ = 0;
};

}  // namespace coshim
