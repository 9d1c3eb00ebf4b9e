#include "core/lock.h"

#include <linux/futex.h>

#include <climits>

#include "asm/syscall.h"

namespace coshim {

void sleep_while(const std::atomic<uint32_t>& word, uint32_t expected, Nanoseconds at_most) {
  const timespec timeout = to_timespec(at_most);
  raw::call(SYS_futex, &word, FUTEX_WAIT_PRIVATE, expected, at_most == kNever ? nullptr : &timeout);
}

void wake_sleepers(std::atomic<uint32_t>& word) { raw::call(SYS_futex, &word, FUTEX_WAKE_PRIVATE, INT_MAX); }

void Lock::lock_contended() {
  constexpr int kSpins = 100;
  if (contention_counter) contention_counter->fetch_add(1, std::memory_order_relaxed);
  for (int i = 0; i < kSpins; ++i) {
    raw::pause();
    uint32_t state = state_.load(std::memory_order_relaxed);
    if (state == kFree && state_.compare_exchange_strong(state, kHeld)) return;
  }
  while (state_.exchange(kContended) != kFree) sleep_while(state_, kContended);
}

void Lock::wake_one() { raw::call(SYS_futex, &state_, FUTEX_WAKE_PRIVATE, 1); }

void Doorbell::ring() {
  if (state_.exchange(kRung) == kAwaited) wake_sleepers(state_);
}

bool Doorbell::wait(Nanoseconds at_most) {
  uint32_t state = kQuiet;
  if (state_.compare_exchange_strong(state, kAwaited)) {
    do {
      sleep_while(state_, kAwaited, at_most);
    } while (at_most == kNever && state_ == kAwaited);
  }
  return state_.exchange(kQuiet) == kRung;
}

}  // namespace coshim
