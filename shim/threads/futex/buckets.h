// Who waits at which address.
#pragma once

#include <atomic>
#include <cstdint>
#include <span>

#include "core/wait_queue.h"
#include "shim/threads/scheduler/thread.h"

namespace coshim::threads {

using FutexWord = std::atomic<uint32_t>;

// It lives on the waiting thread's own stack. Its mask is the futex's bit set.
struct FutexWaiter : Waiter {
  const FutexWord* address = nullptr;
  std::atomic<WaitQueue*> bucket = nullptr;  // a requeue changes both, holding both buckets' locks

  // For a caller that holds the bucket's lock.
  void join(WaitQueue& queue, Thread& self, const FutexWord* word, uint32_t bits) {
    address = word;
    bucket.store(&queue, std::memory_order_relaxed);
    self.arm();
    queue.join(*this, self, bits);
  }
  // Parks after join. As WaitQueue::wait, but it follows requeues.
  [[gnu::always_inline]] Wake wait(Deadline deadline) {
    const Wake cause = coroutine->park(WaitReason::kFutex, reinterpret_cast<uintptr_t>(address), deadline);
    return cause != Wake::kEvent && leave() ? cause : Wake::kEvent;
  }

 private:
  // False if a waker had taken it out already.
  bool leave();
};

inline constexpr int kBucketBits = 14;
inline constinit WaitQueue* futex_buckets = nullptr;

bool start_buckets();
inline WaitQueue& bucket_of(const FutexWord* address) {
  return futex_buckets[reinterpret_cast<uintptr_t>(address) * 0x9e3779b97f4a7c15 >> (64 - kBucketBits)];
}
std::span<WaitQueue> all_buckets();

// Visits the waiters at one address in order, until the visitor returns false. Needs the bucket's lock.
template <class Visitor>
void visit_waiters(WaitQueue& bucket, const FutexWord* address, Visitor visitor) {
  bucket.waiters.visit([&](Waiter& waiter) {
    auto& futex_waiter = static_cast<FutexWaiter&>(waiter);
    return futex_waiter.address != address || visitor(futex_waiter);
  });
}

// Reads a futex call's timeout. Returns 0 or -errno.
long read_deadline(const void* timeout, bool is_absolute, clockid_t clock, Deadline& deadline);

}  // namespace coshim::threads
