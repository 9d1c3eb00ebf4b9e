// The right to be a loop, with the run queues that go with it: Go's P. All zero bytes make an empty one.
#pragma once

#include <atomic>

#include "core/lock.h"
#include "core/run_queue.h"

namespace coshim {

struct Slot {
  size_t queued() const { return ready.size() + light.size(); }
  Nanoseconds work() const { return ready.work() + light.work(); }
  Coroutine* pop() { return light.empty() ? ready.pop() : light.pop(); }

  alignas(kCacheLine) std::atomic<Loop*> loop = nullptr;  // let go under the lock
  alignas(kCacheLine) Lock lock;
  RunQueue ready;
  RunQueue light;  // those that have used little time, and so go past a long queue
  Nanoseconds released_at = 0;
  // Not the loop's, or each one that took the slot over would begin with a deferred coroutine.
  std::atomic<Nanoseconds> deferred_due = 0;
};

}  // namespace coshim
