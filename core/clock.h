// Time, in nanoseconds. Sums saturate, so a timeout of any length is safe.
#pragma once

#include <cstdint>
#include <ctime>

namespace coshim {

using Nanoseconds = int64_t;
inline constexpr Nanoseconds kMicrosecond = 1000;
inline constexpr Nanoseconds kMillisecond = 1000 * kMicrosecond;
inline constexpr Nanoseconds kSecond = 1000 * kMillisecond;
inline constexpr Nanoseconds kNever = INT64_MAX;

// clock_gettime, or a stand-in that does not need a thread pointer.
extern int (*clock_reader)(clockid_t, timespec*);
int read_clock_by_call(clockid_t clock, timespec* time);

inline Nanoseconds to_nanoseconds(int64_t seconds, Nanoseconds rest) {
  Nanoseconds total = 0;
  const bool overflows =
      __builtin_mul_overflow(seconds, kSecond, &total) || __builtin_add_overflow(total, rest, &total);
  return overflows ? kNever : total;
}

inline Nanoseconds to_nanoseconds(const timespec& time) { return to_nanoseconds(time.tv_sec, time.tv_nsec); }

inline bool is_valid(const timespec& time) {
  return time.tv_sec >= 0 && time.tv_nsec >= 0 && time.tv_nsec < kSecond;
}

timespec to_timespec(Nanoseconds time);

inline Nanoseconds now(clockid_t clock = CLOCK_MONOTONIC) {
  timespec time;
  clock_reader(clock, &time);
  return time.tv_sec * kSecond + time.tv_nsec;
}

struct Deadline {
  Nanoseconds time = kNever;
  clockid_t clock = CLOCK_MONOTONIC;  // or CLOCK_REALTIME

  static Deadline after(Nanoseconds span) {
    Deadline deadline;
    if (span == kNever || __builtin_add_overflow(now(), span, &deadline.time)) return {};
    return deadline;
  }

  bool is_set() const { return time != kNever; }
  Nanoseconds remaining() const;
};

}  // namespace coshim
