// The scheduler of one kernel thread: it picks the next coroutine, polls, and sleeps when there is none.
// It touches no thread-local storage, since its host may change the thread pointer under it.
// Other loops look at one in a slot, so its memory must stay a Loop's while the environment has several.
#pragma once

#include <atomic>
#include <cstdint>

#include "core/context.h"
#include "core/coroutine.h"
#include "core/environment.h"
#include "core/lock.h"
#include "core/ranking.h"
#include "core/run_queue.h"
#include "core/stopwatch.h"

namespace coshim {

// A number that one thread changes and any may read.
class Count {
 public:
  void add(uint64_t amount) { value_.store(get() + amount, std::memory_order_relaxed); }
  uint64_t get() const { return value_.load(std::memory_order_relaxed); }

 private:
  std::atomic<uint64_t> value_ = 0;
};

class Loop {
 public:
  explicit Loop(Environment& environment) : environment_(environment) {}

  // False if all are taken.
  bool acquire_slot();
  // Passes its queue to the other loops. Any thread may call it. False if it had no slot.
  bool release_slot();
  bool has_slot() const { return slot_.load() >= 0; }
  bool is_idle() const { return is_idle_.load(); }
  int slot() const { return slot_.load(); }

  // The next coroutine to run. Null when the loop has no slot, or when it slept, for at most
  // `timeout_ms`, and woke to nothing.
  Coroutine* next(int timeout_ms = -1);
  // For a loop without a slot: sleeps until the coroutine bound to it is ready, or until woken.
  Coroutine* next_bound();
  void wake() { doorbell_.ring(); }

  // These two are for a loop that is alone in its environment.
  // Null means the order of arrival.
  void set_ranking(Ranking* ranking);
  // Takes back a coroutine that has been woken or scheduled, and has not been returned by next().
  void withdraw(Coroutine& coroutine);

  // A turn is these four in order. Between them the host may swap state of its own.
  void begin_turn(Coroutine& coroutine);
  void enter(Coroutine& coroutine) { enter(coroutine, root); }
  // Returns how long the turn took.
  Nanoseconds end_turn(Coroutine& coroutine);
  // From here on another loop may run it.
  static void release(Coroutine& coroutine) { coroutine.on_cpu_.store(false, std::memory_order_release); }

  void enter(Coroutine& coroutine, Context& caller) {
    coroutine.resumer_ = &caller;
    caller.switch_to(coroutine.context);
  }
  void run(Coroutine& coroutine) {
    begin_turn(coroutine);
    enter(coroutine);
    end_turn(coroutine);
    release(coroutine);
  }

  Environment& environment() const { return environment_; }
  size_t queued() const { return ready_.size(); }
  Nanoseconds turn_began() const { return clock_.load(std::memory_order_relaxed); }

  Context root;  // where the loop itself runs
  struct {
    Count turns, parks, polls, sleeps, steals;
  } counts;

 private:
  friend class Environment;

  bool push(Coroutine& coroutine);
  void hand(Coroutine& coroutine);
  Coroutine* pop();
  void prefetch(const Coroutine& coroutine) const;
  Coroutine* pop_deferred();
  bool take_from(RunQueue& queue, size_t most);
  bool steal();
  void poll(int timeout_ms);
  void deliver_events(long count, Nanoseconds polled_after);

  Environment& environment_;
  RunQueue ready_;
  Ranking* ranking_ = nullptr;
  std::atomic<int> slot_ = -1;          // changed under ready_.lock
  std::atomic<Nanoseconds> clock_ = 0;  // read after each turn and each poll
  Stopwatch stopwatch_;
  Nanoseconds usual_turn_ = 0;  // of the coroutine that is running
  Nanoseconds polled_at_ = 0;
  size_t turns_before_poll_ = 0;
  Nanoseconds deferred_due_ = 0;
  bool running_deferred_ = false;
  const Coroutine* running_ = nullptr;
  std::atomic<bool> is_idle_ = false;
  std::atomic<Coroutine*> handed_ = nullptr;
  Doorbell doorbell_;
  epoll_event events_[256];
};

}  // namespace coshim
