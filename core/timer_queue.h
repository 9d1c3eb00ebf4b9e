// The deadlines on one clock, behind a timerfd. Waits then need no timeout of their own, any idle loop
// can serve them, and a step of the real-time clock has the effect that it has natively.
#pragma once

#include "core/coroutine.h"
#include "core/lock.h"
#include "core/private_fd.h"
#include "core/timer_heap.h"

namespace coshim {

// A timerfd that is set to absolute times.
class KernelTimer {
 public:
  long open(clockid_t clock);
  // kNever stops it. It stays readable from the time until it is set again.
  void set(Nanoseconds time) const;
  const PrivateFd& fd() const { return fd_; }

 private:
  PrivateFd fd_;
};

class TimerQueue {
 public:
  long open(clockid_t clock);
  const PrivateFd& fd() const { return timer_.fd(); }

  // For the time that is in its alarm.
  void add(Coroutine& coroutine);
  void cancel(Coroutine& coroutine);
  bool is_due() const { return set_for_ != kNever && set_for_ <= now(clock_); }
  // Wakes those whose time has come.
  void expire(Loop& from);

 private:
  Lock lock_;
  TimerHeap heap_;
  std::atomic<Nanoseconds> set_for_ =
      kNever;  // never later than the earliest deadline; cancelling leaves it alone
  clockid_t clock_ = CLOCK_MONOTONIC;
  KernelTimer timer_;
};

}  // namespace coshim
