// futex(2), on which all of glibc's locks, condition variables and joins rest.
#include <linux/futex.h>

#include <algorithm>

#include "shim/threads/futex/futex.h"

namespace coshim::threads {
namespace {

COSHIM_PER_PROCESS std::atomic<bool> left_to_kernel = false;

class TwoBuckets {
 public:
  TwoBuckets(const FutexWord* one, const FutexWord* other) : first(bucket_of(one)), second(bucket_of(other)) {
    std::min(&first, &second)->lock.lock();
    if (&first != &second) std::max(&first, &second)->lock.lock();
  }
  TwoBuckets(const TwoBuckets&) = delete;
  ~TwoBuckets() {
    first.lock.unlock();
    if (&first != &second) second.lock.unlock();
  }

  WaitQueue& first;
  WaitQueue& second;
};

long wait(Thread& self, const FutexWord* address, uint32_t expected, uint32_t bits, Deadline deadline) {
  WaitQueue& bucket = bucket_of(address);
  for (FutexWaiter waiter;;) {
    {
      const Guard guard(bucket.lock);
      uint32_t value = 0;
      if (!copy_in(value, address)) return -EFAULT;
      if (value != expected) return -EAGAIN;
      if (left_to_kernel.load(std::memory_order_relaxed)) return -kRestartAlways;
      waiter.join(bucket, self, address, bits);
    }
    const Wake cause = waiter.wait(deadline);
    if (cause == Wake::kEvent) return 0;
    if (cause == Wake::kTimeout) return -ETIMEDOUT;
    if (self.is_signalled(WaitReason::kFutex))
      return deadline.is_set() ? -kRestartUnlessHandled : -kRestartIfAllowed;
  }
}

// Like the kernel, it wakes one when asked for none.
long wake_locked(WaitQueue& bucket, const FutexWord* address, int most, uint32_t bits, Loop* from) {
  long woken = 0;
  visit_waiters(bucket, address, [&](FutexWaiter& waiter) {
    if (!(waiter.mask & bits)) return true;
    bucket.wake(waiter, from);
    return ++woken < most;
  });
  return woken;
}

long wake(const FutexWord* address, int most, uint32_t bits, Loop* from) {
  WaitQueue& bucket = bucket_of(address);
  const Guard guard(bucket.lock);
  return wake_locked(bucket, address, most, bits, from);
}

[[gnu::noinline]] long requeue(Thread& self, const Call& call, bool compares) {
  const auto* from = call.get<FutexWord*>(0);
  const auto* to = call.get<FutexWord*>(4);
  const long to_wake = call.get<int>(2);
  const long to_move = call.get<int>(3);
  if (to_wake < 0 || to_move < 0) return -EINVAL;
  const TwoBuckets buckets(from, to);
  uint32_t value = 0;
  if (compares && !copy_in(value, from)) return -EFAULT;
  if (compares && value != call.get<uint32_t>(5)) return -EAGAIN;
  long count = 0;
  visit_waiters(buckets.first, from, [&](FutexWaiter& waiter) {
    if (count == to_wake + to_move) return false;
    if (count++ < to_wake) {
      buckets.first.wake(waiter, self.loop);
      return true;
    }
    waiter.address = to;
    if (&buckets.first == &buckets.second) return true;
    buckets.first.waiters.remove(waiter);
    buckets.second.waiters.push_back(waiter);
    waiter.bucket = &buckets.second;
    return true;
  });
  return count;
}

[[gnu::noinline]] long wake_with_operation(Thread& self, const Call& call) {
  auto* second = call.get<FutexWord*>(4);
  const auto encoded = call.get<uint32_t>(5);
  const unsigned operation = encoded >> 28 & 7;
  const unsigned comparison = encoded >> 24 & 15;
  const int32_t limit = static_cast<int32_t>(encoded << 20) >> 20;
  uint32_t operand = static_cast<int32_t>(encoded << 8) >> 20;
  if (encoded >> 28 & FUTEX_OP_OPARG_SHIFT) operand = 1U << (operand & 31);
  if (operation > FUTEX_OP_XOR || comparison > FUTEX_OP_CMP_GE) return -ENOSYS;
  uint32_t old = 0;
  if (!copy_in(old, second)) return -EFAULT;
  const TwoBuckets buckets(call.get<FutexWord*>(0), second);
  for (;;) {
    const uint32_t results[] = {operand, old + operand, old | operand, old & ~operand, old ^ operand};
    if (second->compare_exchange_weak(old, results[operation])) break;
  }
  const auto value = static_cast<int32_t>(old);
  const bool verdicts[] = {value == limit, value != limit, value<limit, value <= limit, value> limit,
                           value >= limit};
  const long woken = wake_locked(buckets.first, call.get<FutexWord*>(0), call.get<int>(2), ~0U, self.loop);
  return woken +
         (verdicts[comparison] ? wake_locked(buckets.second, second, call.get<int>(3), ~0U, self.loop) : 0);
}

long emulate(Thread& self, const Call& call, int command, clockid_t clock) {
  const auto* address = call.get<FutexWord*>(0);
  const bool has_bits = command == FUTEX_WAIT_BITSET || command == FUTEX_WAKE_BITSET;
  const uint32_t bits = has_bits ? call.get<uint32_t>(5) : FUTEX_BITSET_MATCH_ANY;
  if (bits == 0 || call.get<uintptr_t>(0) % sizeof(FutexWord) != 0) return -EINVAL;
  if (clock == CLOCK_REALTIME && command != FUTEX_WAIT_BITSET) return -ENOSYS;
  switch (command) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET: {
      Deadline deadline;
      if (const void* timeout = call.get<void*>(3)) {
        if (const long error = read_deadline(timeout, has_bits, clock, deadline)) return error;
      }
      return wait(self, address, call.get<uint32_t>(2), bits, deadline);
    }
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET:
      return wake(address, call.get<int>(2), bits, self.loop);
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE:
      return requeue(self, call, command == FUTEX_CMP_REQUEUE);
    case FUTEX_WAKE_OP:
      return wake_with_operation(self, call);
    default:
      return -ENOSYS;
  }
}

}  // namespace

long sys_futex(Thread& self, const Call& call) {
  const int operation = call.get<int>(1);
  const int command = operation & FUTEX_CMD_MASK;
  const clockid_t clock = operation & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
  const bool is_shared = !(operation & FUTEX_PRIVATE_FLAG) && is_shared_memory(call.get<void*>(0));
  if (is_inheritance_command(command)) return serve_inheritance(self, call, command, clock, is_shared);
  if (!is_shared && !left_to_kernel.load(std::memory_order_relaxed))
    return emulate(self, call, command, clock);
  if (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) return self.kernel_call(call, Blocks::kProbably);
  return call.make();
}

void wake_shared_futex(void* address, Loop& from) {
  if (left_to_kernel || is_shared_memory(address)) {
    raw::call(SYS_futex, address, FUTEX_WAKE, 1);
  } else {
    wake(static_cast<FutexWord*>(address), 1, FUTEX_BITSET_MATCH_ANY, &from);
  }
}

// Users of futexes must allow for waking early, and will come back to wait in the kernel.
void leave_futexes_to_kernel(Loop* from) {
  if (left_to_kernel.exchange(true)) return;
  for (WaitQueue& bucket : all_buckets()) {
    const Guard guard(bucket.lock);
    while (Waiter* waiter = bucket.waiters.front()) bucket.wake(*waiter, from);
  }
}

// futex_waitv, futex_wait, futex_wake and futex_requeue.
long sys_futex2(Thread& self, const Call& call) {
  leave_futexes_to_kernel(self.loop);
  return self.kernel_call(call);
}

}  // namespace coshim::threads
