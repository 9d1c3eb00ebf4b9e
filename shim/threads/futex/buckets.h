// Who waits at which address.
#pragma once

#include <linux/futex.h>

#include <algorithm>
#include <atomic>
#include <cstdint>
#include <span>

#include "core/wait_queue.h"
#include "shim/threads/scheduler/thread.h"

namespace coshim::threads {

using FutexWord = std::atomic<uint32_t>;

// To the kernel, calls with and without FUTEX_PRIVATE_FLAG name different futexes, even in private memory.
class FutexKey {
 public:
  FutexKey() = default;
  FutexKey(const void* word, bool is_private) : bits_(reinterpret_cast<uintptr_t>(word) | !is_private) {}
  // The futex in argument 0 or 4 of a futex call, which must be aligned.
  FutexKey(const Call& call, int index)
      : FutexKey(call.get<void*>(index), call.get<int>(1) & FUTEX_PRIVATE_FLAG) {}

  FutexWord* word() const { return reinterpret_cast<FutexWord*>(bits_ & ~uintptr_t{1}); }
  bool operator==(const FutexKey&) const = default;

 private:
  uintptr_t bits_ = 0;
};

// It lives on the waiting thread's own stack. Its mask is the futex's bit set.
struct FutexWaiter : Waiter {
  FutexKey key;
  std::atomic<WaitQueue*> bucket = nullptr;  // a requeue changes both, holding both buckets' locks
  FutexKey lock;                             // the priority-inheritance futex that it wants, if any
  uint32_t expected = 0;

  // For a caller that holds the bucket's lock.
  void join(WaitQueue& queue, Thread& self, FutexKey futex, uint32_t bits) {
    key = futex;
    bucket.store(&queue, std::memory_order_relaxed);
    self.arm();
    queue.join(*this, self, bits);
  }
  // Parks after join. As WaitQueue::wait, but it follows requeues.
  [[gnu::always_inline]] Wake wait(Deadline deadline) {
    const Wake cause = coroutine->park(WaitReason::kFutex, reinterpret_cast<uintptr_t>(key.word()), deadline);
    return cause != Wake::kEvent && leave() ? cause : Wake::kEvent;
  }

 private:
  // False if a waker had taken it out already.
  bool leave();
};

inline constexpr int kBucketBits = 14;
inline constinit WaitQueue* futex_buckets = nullptr;

bool start_buckets();
inline WaitQueue& bucket_of(FutexKey key) {
  return futex_buckets[reinterpret_cast<uintptr_t>(key.word()) * 0x9e3779b97f4a7c15 >> (64 - kBucketBits)];
}
std::span<WaitQueue> all_buckets();

// Visits the waiters at one futex in order, until the visitor returns false. Needs the bucket's lock.
template <class Visitor>
void visit_waiters(WaitQueue& bucket, FutexKey key, Visitor visitor) {
  bucket.waiters.visit([&](Waiter& waiter) {
    auto& futex_waiter = static_cast<FutexWaiter&>(waiter);
    return futex_waiter.key != key || visitor(futex_waiter);
  });
}

// Holds the locks of two futexes' buckets.
class TwoBuckets {
 public:
  TwoBuckets(FutexKey one, FutexKey other) : first(bucket_of(one)), second(bucket_of(other)) {
    std::min(&first, &second)->lock.lock();
    if (&first != &second) std::max(&first, &second)->lock.lock();
  }
  TwoBuckets(const TwoBuckets&) = delete;
  ~TwoBuckets() {
    first.lock.unlock();
    if (&first != &second) second.lock.unlock();
  }

  // From the first to the second.
  void move(FutexWaiter& waiter, FutexKey to) const {
    waiter.key = to;
    static_cast<void>(copy_in(waiter.expected, to.word()));
    if (&first == &second) return;
    first.waiters.remove(waiter);
    second.waiters.push_back(waiter);
    waiter.bucket = &second;
  }

  WaitQueue& first;
  WaitQueue& second;
};

inline bool is_aligned(const Call& call, int index) {
  return call.get<uintptr_t>(index) % sizeof(FutexWord) == 0;
}

// Reads a futex call's timeout. Returns 0 or -errno.
long read_deadline(const void* timeout, bool is_absolute, clockid_t clock, Deadline& deadline);

}  // namespace coshim::threads
