// futex(2), on which all of glibc's locks, condition variables and joins rest.
#include <linux/futex.h>

#include <algorithm>

#include "shim/threads/futex/futex.h"
#include "shim/threads/scheduler/monitor.h"

namespace coshim::threads {
namespace {

COSHIM_PER_PROCESS std::atomic<bool> left_to_kernel = false;

// A vfork child makes its futex calls in the kernel, where it neither finds our waiters nor is found.
COSHIM_PER_PROCESS std::atomic<uint32_t> vfork_children = 0;
COSHIM_PER_PROCESS std::atomic<uint32_t> vforks_ended = 0;
// Most have called exec long before.
constexpr Nanoseconds kLookForWakesEvery = 5 * kMillisecond;
COSHIM_PER_PROCESS std::atomic<Nanoseconds> look_for_wakes_at = 0;

long wait(Thread& self, FutexKey key, uint32_t expected, uint32_t bits, Deadline deadline) {
  WaitQueue& bucket = bucket_of(key);
  for (FutexWaiter waiter;;) {
    const uint32_t ended = vforks_ended.load();
    {
      const Guard guard(bucket.lock);
      if (!copy_in(waiter.expected, key.word())) return -EFAULT;
      if (waiter.expected != expected) return -EAGAIN;
      if (left_to_kernel.load(std::memory_order_relaxed)) return -kRestartAlways;
      waiter.join(bucket, self, key, bits);
    }
    // ~VforkScope may have found the bucket still empty.
    if (vforks_ended.load() != ended) [[unlikely]]
      self.wake(Wake::kInterrupt, self.loop);
    const Wake cause = waiter.wait(deadline);
    if (cause == Wake::kEvent) return 0;
    if (cause == Wake::kTimeout) return -ETIMEDOUT;
    if (self.is_signalled(WaitReason::kFutex))
      return deadline.is_set() ? -kRestartUnlessHandled : -kRestartIfAllowed;
  }
}

// Like the kernel, it wakes one when asked for none.
long wake_locked(WaitQueue& bucket, FutexKey key, int most, uint32_t bits, Loop* from) {
  long woken = 0;
  visit_waiters(bucket, key, [&](FutexWaiter& waiter) {
    if (waiter.lock.word()) [[unlikely]] {
      woken = -EINVAL;
      return false;
    }
    if (!(waiter.mask & bits)) return true;
    bucket.wake(waiter, from);
    return ++woken < most;
  });
  return woken;
}

long wake(FutexKey key, int most, uint32_t bits, Loop* from) {
  WaitQueue& bucket = bucket_of(key);
  const Guard guard(bucket.lock);
  return wake_locked(bucket, key, most, bits, from);
}

// Repeats a wake in the kernel, for as many as it has left. Returns the sum.
[[gnu::noinline]] long wake_vfork_children(const Call& call, long woken) {
  if (woken < 0 || (woken > 0 && woken >= call.get<int>(2))) return woken;
  return woken + std::max(call.with(2, call.get<int>(2) - woken).make(), 0L);
}

[[gnu::noinline]] long requeue(Thread& self, const Call& call, bool compares) {
  const FutexKey from(call, 0);
  const FutexKey to(call, 4);
  const long to_wake = call.get<int>(2);
  const long to_move = call.get<int>(3);
  if (to_wake < 0 || to_move < 0 || !is_aligned(call, 4)) return -EINVAL;
  const TwoBuckets buckets(from, to);
  uint32_t value = 0;
  if (compares && !copy_in(value, from.word())) return -EFAULT;
  if (compares && value != call.get<uint32_t>(5)) return -EAGAIN;
  long count = 0;
  visit_waiters(buckets.first, from, [&](FutexWaiter& waiter) {
    if (count == to_wake + to_move) return false;
    if (waiter.lock.word()) {
      count = -EINVAL;
      return false;
    }
    count++ < to_wake ? buckets.first.wake(waiter, self.loop) : buckets.move(waiter, to);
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
  if (!is_aligned(call, 4)) return -EINVAL;
  if (!is_writable(second)) return -EFAULT;
  uint32_t old = *second;
  const TwoBuckets buckets({call, 0}, {call, 4});
  for (;;) {
    const uint32_t results[] = {operand, old + operand, old | operand, old & ~operand, old ^ operand};
    if (second->compare_exchange_weak(old, results[operation])) break;
  }
  const auto value = static_cast<int32_t>(old);
  const bool verdicts[] = {value == limit, value != limit, value<limit, value <= limit, value> limit,
                           value >= limit};
  const long woken = wake_locked(buckets.first, {call, 0}, call.get<int>(2), ~0U, self.loop);
  return woken + (verdicts[comparison]
                      ? wake_locked(buckets.second, {call, 4}, call.get<int>(3), ~0U, self.loop)
                      : 0);
}

long emulate(Thread& self, const Call& call, int command, clockid_t clock) {
  const FutexKey key(call, 0);
  const bool has_bits = command == FUTEX_WAIT_BITSET || command == FUTEX_WAKE_BITSET;
  const uint32_t bits = has_bits ? call.get<uint32_t>(5) : FUTEX_BITSET_MATCH_ANY;
  if (bits == 0 || !is_aligned(call, 0)) return -EINVAL;
  if (clock == CLOCK_REALTIME && command != FUTEX_WAIT_BITSET) return -ENOSYS;
  switch (command) {
    case FUTEX_WAIT:
    case FUTEX_WAIT_BITSET: {
      Deadline deadline;
      if (const void* timeout = call.get<void*>(3)) {
        if (const long error = read_deadline(timeout, has_bits, clock, deadline)) return error;
      }
      return wait(self, key, call.get<uint32_t>(2), bits, deadline);
    }
    case FUTEX_WAKE:
    case FUTEX_WAKE_BITSET: {
      const long woken = wake(key, call.get<int>(2), bits, self.loop);
      return vfork_children.load() != 0 ? wake_vfork_children(call, woken) : woken;
    }
    case FUTEX_REQUEUE:
    case FUTEX_CMP_REQUEUE:
      return requeue(self, call, command == FUTEX_CMP_REQUEUE);
    case FUTEX_WAKE_OP:
      return wake_with_operation(self, call);
    default:
      return -ENOSYS;
  }
}

// A vfork child may have woken any futex whose value has changed.
void wake_changed_futexes() {
  for (WaitQueue& bucket : all_buckets()) {
    if (bucket.waiters.empty()) continue;
    const Guard guard(bucket.lock);
    bucket.waiters.visit([&](Waiter& each) {
      const auto& waiter = static_cast<FutexWaiter&>(each);
      uint32_t value = 0;
      if (!waiter.lock.word() && copy_in(value, waiter.key.word()) && value != waiter.expected)
        bucket.wake(each, nullptr);
      return true;
    });
  }
}

// For a call without the private flag. One that spans both kinds of memory can be served only by the kernel.
bool needs_kernel(Thread& self, const Call& call, int command) {
  const bool is_shared = is_shared_memory(call.get<void*>(0));
  const bool has_two = command == FUTEX_REQUEUE || command == FUTEX_CMP_REQUEUE || command == FUTEX_WAKE_OP;
  if (has_two && is_shared != is_shared_memory(call.get<void*>(4))) leave_futexes_to_kernel(self.loop);
  return is_shared;
}

}  // namespace

long sys_futex(Thread& self, const Call& call) {
  const int operation = call.get<int>(1);
  const int command = operation & FUTEX_CMD_MASK;
  const clockid_t clock = operation & FUTEX_CLOCK_REALTIME ? CLOCK_REALTIME : CLOCK_MONOTONIC;
  const bool is_shared = !(operation & FUTEX_PRIVATE_FLAG) && needs_kernel(self, call, command);
  if (is_inheritance_command(command)) return serve_inheritance(self, call, command, clock, is_shared);
  if (!is_shared && !left_to_kernel.load(std::memory_order_relaxed))
    return emulate(self, call, command, clock);
  if (command == FUTEX_WAIT || command == FUTEX_WAIT_BITSET) return self.kernel_call(call, Blocks::kProbably);
  return call.make();
}

void wake_shared_futex(void* address, Loop& from) {
  if (left_to_kernel || is_shared_memory(address) ||
      (wake({address, false}, 1, FUTEX_BITSET_MATCH_ANY, &from) == 0 && vfork_children != 0))
    raw::call(SYS_futex, address, FUTEX_WAKE, 1);
}

VforkScope::VforkScope() {
  const Nanoseconds time = now() + kLookForWakesEvery;
  if (vfork_children++ == 0) look_for_wakes_at = time;
  monitor::wake_by(time);
}

Nanoseconds wake_for_vfork_children(Nanoseconds time) {
  if (vfork_children == 0) return kNever;
  if (time < look_for_wakes_at) return look_for_wakes_at;
  wake_changed_futexes();
  return look_for_wakes_at = time + kLookForWakesEvery;
}

VforkScope::~VforkScope() {
  --vfork_children;
  ++vforks_ended;
  wake_changed_futexes();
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
