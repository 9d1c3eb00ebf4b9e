#include "core/timer_queue.h"

#include <sys/timerfd.h>

#include <algorithm>

#include "asm/syscall.h"

namespace coshim {
namespace {

// Linux's default timer slack, which lets one wake-up serve deadlines that are close together.
Nanoseconds with_slack(Nanoseconds time) {
  constexpr Nanoseconds kSlack = 50 * kMicrosecond;
  return std::min(time, kNever - kSlack) + kSlack;
}

}  // namespace

long KernelTimer::open(clockid_t clock) {
  return fd_.adopt(raw::call(SYS_timerfd_create, clock, TFD_CLOEXEC));
}

void KernelTimer::set(Nanoseconds time) const {
  const itimerspec setting = {{}, to_timespec(time == kNever ? 0 : std::max<Nanoseconds>(time, 1))};
  fd_.use([&](int fd) { return raw::call(SYS_timerfd_settime, fd, TFD_TIMER_ABSTIME, &setting, nullptr); });
}

long TimerQueue::open(clockid_t clock) {
  clock_ = clock;
  const long error = timer_.open(clock);
  if (error == 0 && set_for_ != kNever) timer_.set(with_slack(set_for_));
  return error;
}

void TimerQueue::add(Coroutine& coroutine) {
  const Nanoseconds time = coroutine.alarm_.time;
  const Guard guard(lock_);
  heap_.insert(coroutine.alarm_);
  if (time >= set_for_) return;
  set_for_ = time;
  timer_.set(with_slack(time));
}

void TimerQueue::cancel(Coroutine& coroutine) {
  const Guard guard(lock_);
  if (heap_.contains(coroutine.alarm_)) heap_.remove(coroutine.alarm_);
}

void TimerQueue::expire(Loop& from) {
  const Guard guard(lock_);
  const Nanoseconds time = now(clock_);
  while (heap_.earliest() && heap_.earliest()->time <= time) {
    Timer& alarm = *heap_.earliest();
    heap_.remove(alarm);
    Coroutine::owner_of(alarm).wake(Wake::kTimeout, &from);
  }
  set_for_ = heap_.earliest() ? heap_.earliest()->time : kNever;
  if (set_for_ != kNever) timer_.set(with_slack(set_for_));
}

}  // namespace coshim
