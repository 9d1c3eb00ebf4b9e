// When the kernel gives no more threads, a blocked call is interrupted so that its kernel thread can be
// shared. Most are simply made again. One that has moved bytes or used up time must go on from there.
#pragma once

#include <linux/futex.h>

#include "core/clock.h"
#include "shim/threads/scheduler/thread.h"

namespace coshim::threads {

bool can_be_recalled(const Call& call);

// Which argument is a timeout that would start again, or 0.
inline int relative_timeout_of(const Call& call) {
  const bool is_wait = call.number == SYS_semtimedop ||
                       (call.number == SYS_futex && (call.get<int>(1) & FUTEX_CMD_MASK) == FUTEX_WAIT);
  return is_wait && call.get<void*>(3) ? 3 : 0;
}

// For a call that gave `result` after a recall. `began` matters only if it has such a timeout.
long finish_recalled(Thread& self, const Call& call, long result, Nanoseconds began,
                     long (*make)(Thread&, const Call&));

}  // namespace coshim::threads
