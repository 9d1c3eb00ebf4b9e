// A set of coroutines, with the poller and the timers that wake them and the loops that run them.
//
// It has a fixed number of seats. A loop in a seat polls, keeps a run queue and takes work from the
// others. A loop without one only finishes the turn in hand, or runs the coroutine bound to it.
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
  using Seat = std::atomic<Loop*>;

  // What an environment of several loops needs from whoever owns the kernel threads.
  struct Host {
    // There is work for an empty seat. Called with locks held, so it must not wake a coroutine.
    void (*fill_seat)() = nullptr;
    // The last loop to have work has run out of it.
    void (*fell_idle)(Nanoseconds time) = nullptr;
    // A loop has polled, and is about to run what it found.
    void (*polled)(Nanoseconds time) = nullptr;
    // This one runs next but one, and has not run for a while. Called with a lock held.
    void (*prefetch)(const Coroutine& coroutine) = nullptr;
  };

  Environment() = default;  // one seat
  Environment(std::span<Seat> seats, Host host) : seats_(seats), host_(host) {}

  // Opens its descriptors, also after a failure or in a forked child. Returns 0 or -errno.
  long open();
  // Before it is destroyed: a coroutine can finish while the thread that woke it is still in schedule.
  void wait_for_wakers() const;

  // Queues a coroutine that is new or has been woken. `from` is the caller's loop, if it has one.
  void schedule(Coroutine& coroutine, Loop* from);
  // Queues one behind all others.
  void defer(Coroutine& coroutine);
  // Gets another loop to look for work, if one is idle or a seat is empty.
  void call_for_help();

  Poller& poller() { return poller_; }
  TimerQueue& timers(clockid_t clock) { return timers_[clock == CLOCK_REALTIME]; }
  std::span<Seat> seats() const { return seats_; }
  bool has_empty_seat() const { return seated_.load() < seats_.size(); }
  unsigned seated_loops() const { return seated_.load(); }
  unsigned idle_loops() const { return idle_.load(); }
  // Whether a coroutine is ready and not yet running.
  bool has_queued_work() const;
  // Whether every event from before `time` has reached its channel, and none since has overtaken another.
  // Loops take the trouble only while somebody is asking: small batches stay in the cache.
  bool has_reported_all_until(Nanoseconds time) {
    if (time - asked_at_.load(std::memory_order_relaxed) > kAskingLasts / 2)
      asked_at_.store(time, std::memory_order_relaxed);
    return harvesting_.load() == 0 && caught_up_after_.load(std::memory_order_relaxed) > time;
  }

 private:
  friend class Loop;
  static constexpr uint64_t kFirstTimerTag = Poller::kKickTag + 1;

  static constexpr Nanoseconds kAskingLasts = kSecond;

  void post(Coroutine& coroutine);

  Seat only_seat_ = nullptr;
  std::span<Seat> seats_{&only_seat_, 1};
  Host host_;
  Poller poller_;
  std::atomic<unsigned> seated_ = 0;
  std::atomic<unsigned> idle_ = 0;
  std::atomic<unsigned> harvesting_ = 0;  // loops that may hold events which they have not passed on
  std::atomic<Nanoseconds> caught_up_after_ = 0;
  std::atomic<Nanoseconds> asked_at_ = 0;
  std::atomic<bool> kicked_ = false;
  std::atomic<unsigned> posting_ = 0;
  RunQueue inbox_;     // from callers without a seat
  RunQueue deferred_;  // shared, so that computing coroutines spread over the loops
  TimerQueue timers_[2];
};

}  // namespace coshim
