// The monitor's look at the loops. A turn that computes for long is pre-empted. One that is blocked in
// the kernel, by a call or by a page fault, keeps its kernel thread and loses its slot.
#pragma once

#include <cstdint>

#include "core/clock.h"
#include "shim/threads/scheduler/worker.h"

namespace coshim::threads {

class Fairness {
 public:
  static constexpr Nanoseconds kTick = 2 * kMillisecond;

  // These two say when to call them again.
  Nanoseconds check(Nanoseconds time);
  Nanoseconds repeat_missed_kicks(Nanoseconds time);
  // While every loop computes, an event pre-empts one, as a wake-up does in Linux. From when to watch for
  // that.
  Nanoseconds watch_events_from() const;
  void preempt_for_event(Nanoseconds time);
  // Whether the last check found nothing to keep an eye on.
  bool is_calm() const { return is_calm_; }

 private:
  // What one check finds. A loop that may be asleep in a call is in neither count.
  struct Look {
    bool pages_are_being_read = false;
    int waiting_for_cpu = 0;
    int unhindered = 0;
  };

  // True if the worker should lose its slot.
  bool check_turn(Worker& worker, Nanoseconds time, Look& look);

  Nanoseconds interval_ = kTick;
  Nanoseconds next_check_ = 0;
  Nanoseconds repeat_at_ = kNever;
  Nanoseconds computed_at_ = 0;  // the last check that found a turn computing
  Nanoseconds preempted_at_ = 0;
  Nanoseconds checked_at_ = 0;
  Nanoseconds busy_ = 0;  // this and the next are the loops' totals at that time
  uint64_t sleeps_ = 0;
  long major_faults_ = 0;
  int fault_streak_ = 0;
  // Rises while other processes keep the loops off the CPUs. A tick then finds nothing new and takes more of
  // their time, so each step doubles the tick.
  int crowding_ = 0;
  bool is_calm_ = false;
};

}  // namespace coshim::threads
