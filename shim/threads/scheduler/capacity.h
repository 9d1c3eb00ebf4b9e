// How many loops there may be: as many as the process has CPUs now, or one while more do no good.
//
// Threads that take turns at one lock, as under an interpreter, only pass it between CPUs, and cheap events
// cost more when loops take turns at them. Where there are signs of either, the monitor tries one loop.
//
//   kAll   -> kTrial   after a period of such work, on little more than one CPU
//   kTrial -> kOne     if transfers came about as fast, and more was saved on each than was lost in rate
//   kTrial -> kAll     if not
//   kOne   -> kAll     when the load changes or grows too sparse to judge, a thread computes, or to compare
//
// Transfers measure the work done. Events do not, since a slower server finds more of its input waiting.
// The more trials in a row agree, the later the next one comes. Periods leave out pauses in the load.
#pragma once

#include <cstdint>

#include "core/clock.h"

namespace coshim::threads {

class Capacity {
 public:
  // The monitor calls it whenever it is awake, and at the time that it returns.
  Nanoseconds adjust(Nanoseconds time);
  // A loop calls it after every so many transfers, since the monitor sleeps through short bursts of work.
  static void remind_monitor(Nanoseconds time);
  static constexpr unsigned kTransfersPerReminder = 128;

 private:
  enum class State : uint8_t { kAll, kTrial, kOne };
  // Totals, or their growth in a period.
  struct Usage {
    Nanoseconds time = 0;
    Nanoseconds cpu_time = 0;
    int64_t events = 0;
    int64_t transfers = 0;
    int64_t lock_waits = 0;
    int64_t preemptions = 0;
    Nanoseconds long_turns = 0;

    double rate() const { return static_cast<double>(transfers) / static_cast<double>(time); }
    double cpus() const { return static_cast<double>(cpu_time) / static_cast<double>(time); }
  };

  void sample(Nanoseconds time);
  Nanoseconds expiry() const;
  State next_state(const Usage& period);
  State end_trial(bool has_paid);

  State state_ = State::kAll;
  Usage totals_;
  Usage period_;
  Usage reference_;  // the period before this state
  Nanoseconds counted_at_ = 0;
  Nanoseconds judged_at_ = 0;
  int periods_left_ = 0;
  int streak_ = 0;
  bool had_paid_ = false;
  bool is_for_locks_ = false;  // the last trial
};

}  // namespace coshim::threads
