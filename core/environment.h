// A set of coroutines, with the poller and the timers that wake them and the loops that run them.
//
// A loop in a slot polls, keeps a run queue and takes work from the others. A loop without one only finishes
// the turn in hand, or runs the coroutine bound to it. Nothing here is written on the way from an event to a
// turn, unless work passes from one loop to another.
#pragma once

#include <atomic>
#include <span>

#include "core/coroutine.h"
#include "core/poller.h"
#include "core/slot.h"

namespace coshim {

class Environment {
 public:
  // What an environment of several loops needs from whoever owns the kernel threads.
  struct Owner {
    // There is work for a free slot. Called with locks held, so it must not wake a coroutine.
    void (*fill_slot)() = nullptr;
    // The last loop to have work has run out of it.
    void (*fell_idle)(Nanoseconds time) = nullptr;
    // A loop has polled, and is about to run what it found.
    void (*polled)(Nanoseconds time) = nullptr;
    // This one runs next but one, and has not run for a while. Called with a lock held.
    void (*prefetch)(const Coroutine& coroutine) = nullptr;
  };

  Environment() = default;  // one slot, whose coroutines run in the order that they became ready
  // It starts with a limit of all the slots. Those that have no set of their own use the first.
  Environment(std::span<Slot> slots, std::span<Poller::Set> sets, Owner owner)
      : slots_(slots), owner_(owner), poller_(sets), limit_(slots.size()) {}

  // Opens its descriptors, also after a failure or in a forked child. Returns 0 or -errno.
  long open() { return poller_.open(); }
  // Before it is destroyed: a coroutine can finish while the thread that woke it is still in schedule.
  void wait_for_wakers() const;

  // Queues a coroutine that is new or has been woken. `from` is the caller's loop, if it has one.
  void schedule(Coroutine& coroutine, Loop* from);
  // Queues one behind all others.
  void defer(Coroutine& coroutine);
  // Gets another loop to look for work. False if none is idle and no slot is free.
  bool wake_another_loop();

  // How many loops there may be. Those beyond it leave their slots before their next turn.
  void set_limit(unsigned loops);
  unsigned limit() const { return limit_.load(std::memory_order_relaxed); }
  // Has all loops wait on the first set for a while, so that an idle one serves a busy one's events.
  void share_events(Nanoseconds time);
  // Whether a free slot has coroutines or events that no other loop will see to.
  bool has_abandoned_slot() const { return find_abandoned_slot() != nullptr; }
  // Leaves those to the other loops, for when no new one can be had.
  void share_abandoned_slots();

  Poller& poller() { return poller_; }
  // Those that have ever had a loop.
  std::span<Slot> slots() const { return slots_.first(slots_used_.load()); }
  bool has_free_slot() const { return active_.load() < limit() || has_abandoned_slot(); }
  unsigned active_loops() const { return active_.load(); }
  bool has_idle_loop() const { return find_idle_slot() != nullptr; }
  bool are_all_loops_idle() const;
  // Whether a coroutine is ready and not yet running.
  bool has_queued_work() const;

 private:
  friend class Loop;

  struct alignas(kCacheLine) SharedQueue : RunQueue {
    Lock lock;
  };

  unsigned index_of(const Slot& slot) const { return &slot - slots_.data(); }
  // The one that holds a slot's timers.
  unsigned own_set(const Slot& slot) const {
    return index_of(slot) < poller_.sets().size() ? index_of(slot) : 0;
  }
  // The one that its loop waits on.
  unsigned polled_set(const Slot& slot) const {
    return poller_.sets()[own_set(slot)].is_split.load() ? own_set(slot) : 0;
  }
  Slot* find_idle_slot() const;
  Slot* find_abandoned_slot() const;
  Slot* take_slot(Loop& loop);
  // Passes its coroutines and events to the other loops. Needs its lock.
  bool give_away(Slot& slot);
  void wake_loop_in(const Slot& slot);
  void post(Coroutine& coroutine);

  Slot only_slot_;
  Poller::Set only_set_;
  std::span<Slot> slots_{&only_slot_, 1};
  Owner owner_;
  Poller poller_{{&only_set_, 1}};
  std::atomic<unsigned> limit_ = 1;
  std::atomic<unsigned> slots_used_ = 0;
  std::atomic<unsigned> active_ = 0;
  std::atomic<Nanoseconds> shared_until_ = 0;
  SharedQueue inbox_;     // from callers without a slot
  SharedQueue deferred_;  // shared, so that computing coroutines spread over the loops
  std::atomic<unsigned> posting_ = 0;
};

}  // namespace coshim
