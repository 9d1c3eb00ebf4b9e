// Sleeping.
#include "shim/io/dispatch.h"

namespace coshim::io {
namespace {

long sleep_until(Task& self, Deadline deadline, timespec* remaining) {
  for (;;) {
    self.arm();
    if (self.park(WaitReason::kSleep, 0, deadline) == Wake::kTimeout) return 0;
    if (self.must_restart()) return -kRestartAlways;
    if (!self.is_signalled(WaitReason::kSleep)) continue;
    return report(remaining, to_timespec(deadline.remaining())) == 0 ? -kRestartUnlessHandled : -EFAULT;
  }
}

}  // namespace

long sys_nanosleep(Task& self, const Call& call) {
  return sys_clock_nanosleep(
      self, Call::of(SYS_clock_nanosleep, CLOCK_MONOTONIC, 0, call.arguments[0], call.arguments[1]));
}

long sys_clock_nanosleep(Task& self, const Call& call) {
  const auto clock = call.get<clockid_t>(0);
  if (clock != CLOCK_MONOTONIC && clock != CLOCK_REALTIME) return self.kernel_call(call, Blocks::kProbably);
  timespec time{};
  if (!copy_in(time, call.get<void*>(2))) return -EFAULT;
  if (!is_valid(time)) return -EINVAL;
  if (call.get<int>(1) & TIMER_ABSTIME) return sleep_until(self, {to_nanoseconds(time), clock}, nullptr);
  return sleep_until(self, Deadline::after(to_nanoseconds(time)), call.get<timespec*>(3));
}

}  // namespace coshim::io
