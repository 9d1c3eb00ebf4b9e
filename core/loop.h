// The scheduler of one kernel thread: it picks the next coroutine, polls, and sleeps when there is none.
// It touches no thread-local storage, since its owner may change the thread pointer under it.
// Other loops look at one in a slot, so its memory must stay a Loop's while the environment has several.
#pragma once

#include <atomic>
#include <bitset>
#include <cstdint>

#include "core/context.h"
#include "core/coroutine.h"
#include "core/environment.h"
#include "core/lock.h"
#include "core/ranking.h"
#include "core/slot.h"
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

// docs/inspecting.md says what each counts.
#define COSHIM_LOOP_COUNTERS(X) \
  X(turns) X(parks) X(polls) X(sleeps) X(steals) X(wake_ups) X(busy_ns) X(queued_ns)

class Loop {
 public:
  explicit Loop(Environment& environment) : environment_(environment) {}

  // False if all are taken.
  bool acquire_slot();
  // Its queue stays with the slot. Any thread may call it. False if it had no slot.
  bool release_slot();
  bool has_slot() const { return slot_.load() != nullptr; }
  bool is_idle() const { return is_idle_.load(); }
  int slot() const {
    const Slot* slot = slot_.load();
    return slot ? static_cast<int>(environment_.index_of(*slot)) : -1;
  }
  // The poller's sets that it keeps timers in, and that it waits on.
  unsigned own_set() const { return own_set_; }
  unsigned polled_set() const { return polled_set_; }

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

  // A turn is these four in order. Between them the owner may swap state of its own.
  void begin_turn(Coroutine& coroutine);
  void enter(Coroutine& coroutine) { enter(coroutine, root); }
  // Returns how long the turn took.
  Nanoseconds end_turn(Coroutine& coroutine);
  // For a turn that has used a CPU for long, which events that are waiting for this loop may have noticed.
  void note_computing(Nanoseconds length);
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
  size_t queued() const {
    const Slot* slot = slot_.load();
    return slot ? slot->queued() : 0;
  }
  bool runs_deferred() const { return source_.load(std::memory_order_relaxed) == Source::kDeferred; }
  Nanoseconds turn_began() const { return clock_.load(std::memory_order_relaxed); }

  Context root;  // where the loop itself runs
  struct {
#define COSHIM_DECLARE(name) Count name;
    COSHIM_LOOP_COUNTERS(COSHIM_DECLARE)
#undef COSHIM_DECLARE
  } counts;
  Count events;  // from descriptors

 private:
  friend class Environment;

  using NestedSets = std::bitset<Poller::kMostSets>;
  enum class Source : uint8_t { kReady, kLight, kDeferred };  // the last were pre-empted, or yielded

  // Queues, in loop.cpp.
  bool retire(Slot& slot);
  bool goes_past_queue(Coroutine& coroutine, const Slot& slot) const;
  bool push(Coroutine& coroutine);
  void ask_for_help();              // wakes another loop, which will steal
  void hand(Coroutine& coroutine);  // runs a bound coroutine, past all queues
  Coroutine* pop(Slot& slot);
  void prefetch(const Coroutine& coroutine) const;
  Coroutine* pop_deferred();
  void adopt(Slot& slot, List<Coroutine>& coroutines);
  void empty_inbox(Slot& slot);  // takes those that were woken from outside any slot
  bool steal(Slot& slot);

  // Events, in loop_polling.cpp.
  void choose_set(Slot& slot, Nanoseconds time);
  long sleep(const Poller::Set& set, int timeout_ms);
  void poll(Slot& slot, int timeout_ms);
  // True if the kernel may have more.
  bool poll_set(unsigned index, int timeout_ms, Nanoseconds began, NestedSets& nested);
  void deliver_events(Poller::Set& set, long count, Nanoseconds polled_after, NestedSets& nested);

  Environment& environment_;
  Ranking* ranking_ = nullptr;
  std::atomic<Slot*> slot_ = nullptr;   // let go under the slot's lock
  std::atomic<Nanoseconds> clock_ = 0;  // read after each turn and each poll
  Stopwatch stopwatch_;
  const Coroutine* running_ = nullptr;
  std::atomic<Source> source_ = Source::kReady;  // of the coroutine that is running
  bool has_woken_ = false;                       // in this turn
  bool has_run_light_ = false;                   // in the last
  bool found_no_help_ = false;                   // since the last poll
  bool has_many_turns_ = false;                  // in the last period
  unsigned own_set_ = 0;
  unsigned polled_set_ = 0;
  Nanoseconds polled_at_ = 0;
  size_t turns_before_poll_ = 0;
  int64_t turns_since_poll_ = 0;
  Nanoseconds light_balance_ = 0;  // how much less time light coroutines have had than the others
  Nanoseconds period_began_ = 0;
  uint64_t turns_before_period_ = 0;
  Nanoseconds computing_ = 0;  // in this period
  alignas(kCacheLine) std::atomic<bool> is_idle_ = false;
  std::atomic<Coroutine*> handed_ = nullptr;
  Doorbell doorbell_;
  // Few, so that a batch's stacks stay in the cache while its coroutines hand work to each other.
  epoll_event events_[128];
};

}  // namespace coshim
