#include "shim/threads/fairness.h"

#include <algorithm>

#include "shim/threads/pool.h"

namespace coshim::threads {
namespace {

// Blocking calls come in bursts, so after one the monitor looks again soon.
constexpr Nanoseconds kShortestTick = 125 * kMicrosecond;
constexpr Nanoseconds kTimeSlice = Fairness::kTick * 3 / 4;
// A worker that gets no CPU time may only be waiting for a CPU, which another thread would not cure.
constexpr Nanoseconds kStalled = 8 * kMillisecond;
constexpr uint64_t kFewSleeps = 8;

}  // namespace

bool Fairness::check_turn(Worker& worker, Nanoseconds time) const {
  const Nanoseconds began = worker.turn_began();
  const Nanoseconds length = time - began;
  if (!worker.current() || length < interval_ * 3 / 4) return false;
  if (worker.is_in_call()) return true;
  if (length < kTimeSlice) return false;
  if (!worker.should_preempt.exchange(true) && !worker.nudge()) worker.should_preempt = false;
  // The more kernel threads there are for each CPU, the longer that wait can be.
  const auto crowding = static_cast<long>(status.kernel_threads / (pool::environment().seats().size() + 1));
  return length > kStalled * std::max(crowding, 1L);
}

Nanoseconds Fairness::check(Nanoseconds time) {
  if (time < next_check_) return next_check_;
  Environment& environment = pool::environment();
  uint64_t sleeps = 0;
  bool handed_off = false;
  for (const Environment::Seat& seat : environment.seats()) {
    auto* worker = static_cast<Worker*>(seat.load());
    if (!worker) continue;
    sleeps += worker->counts.sleeps.get();
    if (!check_turn(*worker, time)) continue;
    pool::hand_off(*worker);
    handed_off = true;
  }
  // Loops that never got to sleep need another beside them, and a long turn may hold up a queue.
  const bool saturated = sleeps == sleeps_ && environment.idle_loops() == 0;
  if (saturated || environment.has_queued_work()) environment.call_for_help();
  is_quiet_ = sleeps - sleeps_ < kFewSleeps && environment.seated_loops() != 0;
  sleeps_ = sleeps;
  interval_ = handed_off ? kShortestTick : std::min(2 * interval_, kTick);
  return next_check_ = time + interval_;
}

Nanoseconds Fairness::repeat_missed_nudges(Nanoseconds time) {
  if (nudge_was_missed.exchange(false)) {
    // Not at once: the thread needs time to get past the instructions where it could not be stopped.
    repeat_at_ = std::min(repeat_at_, time + kShortestTick);
  }
  if (time < repeat_at_) return repeat_at_;
  pool::for_each_worker([](Worker& worker) {
    if (worker.wants_another_nudge.exchange(false)) worker.nudge();
  });
  return repeat_at_ = kNever;
}

}  // namespace coshim::threads
