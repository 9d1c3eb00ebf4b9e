// A set of coroutines, with the poller and the timers that wake them and the loops that run them.
//
// It has a fixed number of slots, as Go has Ps. A loop in a slot polls, keeps a run queue and takes work from
// the others. A loop without one only finishes the turn in hand, or runs the coroutine bound to it.
#pragma once

#include <atomic>
#include <span>

#include "core/coroutine.h"
#include "core/poller.h"
#include "core/run_queue.h"
#include "core/timer_queue.h"

namespace coshim {

class Environment {
 public:
  using Slot = std::atomic<Loop*>;

  // What an environment of several loops needs from whoever owns the kernel threads.
  struct Host {
    // There is work for a free slot. Called with locks held, so it must not wake a coroutine.
    void (*fill_slot)() = nullptr;
    // The last loop to have work has run out of it.
    void (*fell_idle)(Nanoseconds time) = nullptr;
    // A loop has polled, and is about to run what it found.
    void (*polled)(Nanoseconds time) = nullptr;
    // This one runs next but one, and has not run for a while. Called with a lock held.
    void (*prefetch)(const Coroutine& coroutine) = nullptr;
  };

  Environment() = default;  // one slot
  Environment(std::span<Slot> slots, Host host) : slots_(slots), host_(host) {}

  // Opens its descriptors, also after a failure or in a forked child. Returns 0 or -errno.
  long open();
  // Before it is destroyed: a coroutine can finish while the thread that woke it is still in schedule.
  void wait_for_wakers() const;

  // Queues a coroutine that is new or has been woken. `from` is the caller's loop, if it has one.
  void schedule(Coroutine& coroutine, Loop* from);
  // Queues one behind all others.
  void defer(Coroutine& coroutine);
  // Gets another loop to look for work, if one is idle or a slot is free.
  void wake_another_loop();

  Poller& poller() { return poller_; }
  TimerQueue& timers(clockid_t clock) { return timers_[clock == CLOCK_REALTIME]; }
  std::span<Slot> slots() const { return slots_; }
  bool has_free_slot() const { return active_.load() < slots_.size(); }
  unsigned active_loops() const { return active_.load(); }
  unsigned idle_loops() const { return idle_.load(); }
  // Whether a coroutine is ready and not yet running.
  bool has_queued_work() const;
  // Whether every event from before `time` has reached its channel, and none since has overtaken another.
  // Loops take the trouble only while somebody is asking: small batches stay in the cache.
  bool has_reported_all_until(Nanoseconds time) {
    if (time - asked_at_.load(std::memory_order_relaxed) > kAskingLasts / 2)
      asked_at_.store(time, std::memory_order_relaxed);
    return polling_.load() == 0 && caught_up_after_.load(std::memory_order_relaxed) > time;
  }

 private:
  friend class Loop;
  static constexpr uint64_t kFirstTimerTag = Poller::kWakeUpTag + 1;

  static constexpr Nanoseconds kAskingLasts = kSecond;

  void post(Coroutine& coroutine);

  Slot only_slot_ = nullptr;
  std::span<Slot> slots_{&only_slot_, 1};
  Host host_;
  Poller poller_;
  std::atomic<unsigned> active_ = 0;
  std::atomic<unsigned> idle_ = 0;
  std::atomic<unsigned> polling_ = 0;  // loops that may hold events which they have not passed on
  std::atomic<Nanoseconds> caught_up_after_ = 0;
  std::atomic<Nanoseconds> asked_at_ = 0;
  std::atomic<bool> is_waking_ = false;
  std::atomic<unsigned> posting_ = 0;
  RunQueue inbox_;     // from callers without a slot
  RunQueue deferred_;  // shared, so that computing coroutines spread over the loops
  TimerQueue timers_[2];
};

}  // namespace coshim
