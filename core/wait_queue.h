// Coroutines that wait for the same thing, in order of arrival.
#pragma once

#include <cstdint>

#include "core/coroutine.h"
#include "core/list.h"
#include "core/lock.h"

namespace coshim {

// A place in one queue. It must not be on a shared stack, which moves while its owner waits.
struct Waiter {
  Link<Waiter> link;
  Coroutine* coroutine = nullptr;
  uint32_t mask = 0;  // which wake-ups it wants; the queue's user says what the bits mean
};

// Everything but wait and leave needs `lock` held.
//
// A waker takes the Waiter out before it wakes the coroutine, and holds the lock throughout. So a
// coroutine that something else woke only has to take the lock to know that the waker is done with it.
class WaitQueue {
 public:
  void join(Waiter& waiter, Coroutine& coroutine, uint32_t mask) {
    waiter.coroutine = &coroutine;
    waiter.mask = mask;
    waiters.push_back(waiter);
  }

  // False if a waker had taken it out already.
  bool leave(Waiter& waiter) {
    const Guard guard(lock);
    if (!waiter.link.is_linked()) return false;
    waiters.remove(waiter);
    return true;
  }

  void wake(Waiter& waiter, Loop* from) {
    waiters.remove(waiter);
    waiter.coroutine->wake(Wake::kEvent, from);
  }

  // Parks a coroutine that is armed and has joined this queue only. A wake-up that was spent on it is
  // reported as one, even if its time ran out at the same moment.
  [[gnu::always_inline]] Wake wait(Waiter& waiter, WaitReason reason, uintptr_t object, Deadline deadline) {
    const Wake cause = waiter.coroutine->park(reason, object, deadline);
    return cause != Wake::kEvent && leave(waiter) ? cause : Wake::kEvent;
  }

  Lock lock;
  List<Waiter> waiters;
};

}  // namespace coshim
