#include "shim/threads/futex/buckets.h"

#include "core/memory.h"

namespace coshim::threads {
namespace {

constexpr int kBucketBits = 14;
WaitQueue* buckets = nullptr;

}  // namespace

bool start_buckets() {
  return (buckets = static_cast<WaitQueue*>(map_pages(sizeof(WaitQueue) << kBucketBits))) != nullptr;
}

WaitQueue& bucket_of(const FutexWord* address) {
  return buckets[reinterpret_cast<uintptr_t>(address) * 0x9e3779b97f4a7c15 >> (64 - kBucketBits)];
}

std::span<WaitQueue> all_buckets() { return {buckets, size_t{1} << kBucketBits}; }

void FutexWaiter::join(WaitQueue& queue, Thread& self, const FutexWord* word, uint32_t bits) {
  address = word;
  bucket.store(&queue, std::memory_order_relaxed);
  self.arm();
  queue.join(*this, self, bits);
}

Wake FutexWaiter::wait(Deadline deadline) {
  const Wake cause = coroutine->park(WaitReason::kFutex, reinterpret_cast<uintptr_t>(address), deadline);
  while (cause != Wake::kEvent) {
    WaitQueue* queue = bucket;
    const Guard guard(queue->lock);
    if (queue != bucket) continue;
    if (!link.is_linked()) break;
    queue->waiters.remove(*this);
    return cause;
  }
  return Wake::kEvent;
}

long read_deadline(const void* timeout, bool is_absolute, clockid_t clock, Deadline& deadline) {
  if (!timeout) return 0;
  timespec time{};
  if (!copy_in(time, timeout)) return -EFAULT;
  if (!is_valid(time)) return -EINVAL;
  deadline = is_absolute ? Deadline{to_nanoseconds(time), clock} : Deadline::after(to_nanoseconds(time));
  return 0;
}

}  // namespace coshim::threads
