// How many loops there may be: as many as the process has CPUs now, or one while more do no good.
//
// Threads that take turns at one lock, as under an interpreter, only pass it between CPUs. Where there are
// signs of that, the monitor tries one loop, and keeps to it for a while if as much gets done for less.
//
//   kAll   -> kTrial   after a period of many lock waits for each event, on little more than one CPU
//   kTrial -> kOne     if events came as fast and each cost less;  -> kAll if not, for longer each time
//   kOne   -> kAll     when the load changes or a thread computes, and every few seconds to compare again
#pragma once

#include <cstdint>

#include "core/clock.h"

namespace coshim::threads {

class Capacity {
 public:
  // The monitor calls it whenever it is awake.
  void adjust(Nanoseconds time);

 private:
  enum class State : uint8_t { kAll, kTrial, kOne };
  // Totals, or their growth in a period.
  struct Usage {
    Nanoseconds time = 0;
    Nanoseconds cpu_time = 0;
    int64_t events = 0;
    int64_t lock_waits = 0;
    int64_t preemptions = 0;

    double rate() const { return static_cast<double>(events) / static_cast<double>(time); }
    double cpus() const { return static_cast<double>(cpu_time) / static_cast<double>(time); }
  };

  Usage measure(Nanoseconds time);
  State next_state(const Usage& period, Nanoseconds time);

  State state_ = State::kAll;
  Usage totals_;
  Usage reference_;  // the period before this state
  Nanoseconds stays_until_ = 0;
  int failed_trials_ = 0;
};

}  // namespace coshim::threads
