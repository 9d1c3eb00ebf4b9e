#include "shim/threads/futex/buckets.h"

#include "core/memory.h"

namespace coshim::threads {

bool start_buckets() {
  return (futex_buckets = static_cast<WaitQueue*>(map_pages(sizeof(WaitQueue) << kBucketBits))) != nullptr;
}

std::span<WaitQueue> all_buckets() { return {futex_buckets, size_t{1} << kBucketBits}; }

bool FutexWaiter::leave() {
  for (;;) {
    WaitQueue* queue = bucket;
    const Guard guard(queue->lock);
    if (queue != bucket) continue;
    if (!link.is_linked()) return false;
    queue->waiters.remove(*this);
    return true;
  }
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
