#include "core/clock.h"

#include <algorithm>
#include <limits>

#include "asm/syscall.h"

namespace coshim {

int (*clock_reader)(clockid_t, timespec*) = clock_gettime;

int read_clock_by_call(clockid_t clock, timespec* time) {
  return static_cast<int>(raw::call(SYS_clock_gettime, clock, time));
}

timespec to_timespec(Nanoseconds time) {
  const int64_t seconds = std::min<int64_t>(time / kSecond, std::numeric_limits<time_t>::max());
  return {static_cast<time_t>(seconds), static_cast<long>(time % kSecond)};
}

Nanoseconds Deadline::remaining() const {
  return is_set() ? std::max<Nanoseconds>(time - now(clock), 0) : kNever;
}

}  // namespace coshim
