// Locks between kernel threads. libc's would come back into the runtime through its futex calls.
#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <mutex>

#include "core/clock.h"

namespace coshim {

// What different kernel threads write is kept this far apart.
inline constexpr size_t kCacheLine = 64;

// Puts the kernel thread to sleep while word == expected. May return early.
void sleep_while(const std::atomic<uint32_t>& word, uint32_t expected, Nanoseconds at_most = kNever);
void wake_sleepers(std::atomic<uint32_t>& word);

// Held for a few instructions, and never across a context switch. The order, outermost first: a wait
// queue or a timer queue, a slot, the inbox. PrivateFd's and the allocator's come last.
class Lock {
 public:
  void lock() {
    uint32_t expected = kFree;
    if (!state_.compare_exchange_strong(expected, kHeld)) [[unlikely]]
      lock_contended();
  }
  void unlock() {
    if (state_.exchange(kFree) == kContended) [[unlikely]]
      wake_one();
  }

 private:
  enum : uint32_t { kFree, kHeld, kContended };
  [[gnu::cold]] void lock_contended();
  [[gnu::cold]] void wake_one();

  std::atomic<uint32_t> state_ = kFree;
};

// If set, it counts the times that a lock is found taken.
inline constinit std::atomic<uint64_t>* contention_counter = nullptr;

using Guard = std::lock_guard<Lock>;

// Wakes one kernel thread, and remembers a ring that comes before the wait.
class Doorbell {
 public:
  void ring();
  // False when the time ran out.
  bool wait(Nanoseconds at_most = kNever);

 private:
  enum : uint32_t { kQuiet, kRung, kAwaited };
  std::atomic<uint32_t> state_ = kQuiet;
};

}  // namespace coshim
