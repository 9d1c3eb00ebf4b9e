#include "shim/threads/scheduler/fairness.h"

#include <sys/resource.h>
#include <algorithm>

#include "shim/threads/scheduler/call_history.h"
#include "shim/threads/scheduler/pool.h"

namespace coshim::threads {
namespace {

// Blocking calls come in bursts, so after one the monitor looks again soon.
constexpr Nanoseconds kShortestTick = 125 * kMicrosecond;
constexpr Nanoseconds kTimeSlice = Fairness::kTick * 3 / 4;
constexpr Nanoseconds kComputing = kTimeSlice / 8;
constexpr Nanoseconds kShortestSlice = 2 * kComputing;
constexpr Nanoseconds kWatchingLasts = 4 * Fairness::kTick;
// A worker that gets no CPU time may only be waiting for a CPU, which another thread would not cure.
constexpr Nanoseconds kStalled = 8 * kMillisecond;
constexpr long kMostDoublings = 4;
constexpr int kMostCrowding = 3;
constexpr int kFaultStreak = 4;

long major_faults() {
  rusage usage{};
  raw::call(SYS_getrusage, RUSAGE_SELF, &usage);
  return usage.ru_majflt;
}

// One that has hardly run may be asleep in a page fault, which a kick would withdraw from userfaultfd.
bool preempt(Worker& worker, Nanoseconds cpu_time) {
  if (cpu_time < kComputing) return false;
  // One that is in a call cannot be kicked, and sees the flag as it returns.
  worker.should_preempt = true;
  if (!worker.is_being_kicked()) worker.kick();
  return true;
}

// On a crowded machine every worker stalls now and then, so each extra one makes us more patient. More so
// if they are stalled on the address space's lock, where another would only join them.
long doublings_of_patience(const Worker& stalled, long crowding) {
  const auto extra = static_cast<long>(status.kernel_threads - 1 - pool::environment().limit());
  const auto is_mapping = [](const Worker& worker) {
    return worker.is_in_call() && syscalls::has(worker.call_number(), syscalls::kMaps);
  };
  long mapping = 0;
  if (is_mapping(stalled))
    pool::for_each_worker([&](const Worker& worker) { mapping += !worker.has_slot() && is_mapping(worker); });
  return std::min(std::max(extra, crowding), kMostDoublings) + std::min(mapping, kMostDoublings);
}

}  // namespace

Nanoseconds Fairness::watch_events_from() const {
  const Environment& environment = pool::environment();
  const bool is_needed = next_check_ - computed_at_ < kWatchingLasts && !environment.has_idle_loop() &&
                         !environment.has_free_slot();
  return is_needed ? preempted_at_ + kShortestSlice : kNever;
}

void Fairness::preempt_for_event(Nanoseconds time) {
  preempted_at_ = time;
  if (pool::environment().has_idle_loop()) return;
  for (const Slot& slot : pool::environment().slots()) {
    auto* worker = static_cast<Worker*>(slot.loop.load());
    // An ordinary request that is cut short may hold a lock that the next one needs.
    if (worker && worker->current() && worker->runs_deferred() &&
        preempt(*worker, worker->cpu_time_of_turn(time - worker->turn_began()))) {
      computed_at_ = time;
      return;
    }
  }
}

bool Fairness::check_turn(Worker& worker, Nanoseconds time, Look& look) {
  const Nanoseconds length = time - worker.turn_began();
  if (!worker.current() || length < std::min(interval_ * 3 / 4, kTimeSlice)) {
    ++look.unhindered;
    return false;
  }
  worker.deferrer.burst.push_for_owner();
  if (look.pages_are_being_read) return true;
  if (worker.is_in_call() && is_expected_to_sleep(worker.call_in_hand())) return true;
  if (length < kTimeSlice) return false;
  const Nanoseconds cpu_time = worker.cpu_time_of_turn(length);
  // A call may compute too, as a large read of a cached file does.
  if (worker.may_be_asleep() && cpu_time < length / 2) return length >= kTimeSlice << 2 * crowding_;
  if (preempt(worker, cpu_time)) computed_at_ = time;
  ++(cpu_time < kComputing ? look.waiting_for_cpu : look.unhindered);
  return length > kStalled && length > kStalled << doublings_of_patience(worker, crowding_);
}

Nanoseconds Fairness::check(Nanoseconds time) {
  is_calm_ = false;
  if (time < next_check_) return next_check_;
  Environment& environment = pool::environment();
  uint64_t sleeps = 0;
  Nanoseconds busy = 0;
  // Many short waits for mapped files add up to a stall, though no one of them shows as one.
  const long faults_before = std::exchange(major_faults_, major_faults());
  fault_streak_ =
      major_faults_ == faults_before ? fault_streak_ / 2 : std::min(fault_streak_ + 1, 2 * kFaultStreak);
  Look look = {.pages_are_being_read = fault_streak_ >= kFaultStreak};
  bool handed_off = false;
  is_calm_ = fault_streak_ == 0 && environment.active_loops() != 0;
  for (const Slot& slot : environment.slots()) {
    auto* worker = static_cast<Worker*>(slot.loop.load());
    if (!worker) continue;
    sleeps += worker->counts.sleeps.get();
    busy += static_cast<Nanoseconds>(worker->counts.busy_ns.get());
    if (!check_turn(*worker, time, look)) continue;
    if (worker->is_in_call()) note_long_sleep(worker->call_in_hand());
    pool::hand_off(*worker);
    handed_off = true;
  }
  // Loops that hardly got to sleep need another beside them, and a long turn may hold up a queue. A sleep
  // may end at once, as when two threads wake each other through a pipe.
  const Nanoseconds capacity = (time - std::exchange(checked_at_, time)) * environment.active_loops();
  const bool is_always_busy = busy - std::exchange(busy_, busy) > capacity / 8 * 7;
  const bool saturated = (sleeps == sleeps_ || is_always_busy) && !environment.has_idle_loop();
  if (saturated || environment.has_queued_work()) environment.wake_another_loop();

  sleeps_ = sleeps;
  if (look.waiting_for_cpu > look.unhindered) {
    crowding_ = std::min(crowding_ + 1, kMostCrowding);
  } else if (look.unhindered != 0 && crowding_ != 0) {
    --crowding_;
  }
  if (look.pages_are_being_read || (handed_off && crowding_ == 0)) {
    interval_ = kShortestTick;
  } else {
    interval_ = crowding_ != 0 ? kTick << crowding_ : std::min(2 * interval_, kTick);
  }
  is_calm_ = is_calm_ && interval_ == kTick && time - computed_at_ > kTick * 3 / 2;
  return next_check_ = time + interval_;
}

Nanoseconds Fairness::repeat_missed_kicks(Nanoseconds time) {
  if (process.kick_was_missed.exchange(false)) {
    // Not at once: the thread needs time to get past the instructions where it could not be stopped.
    repeat_at_ = std::min(repeat_at_, time + kShortestTick);
  }
  if (time < repeat_at_) return repeat_at_;
  pool::for_each_worker([](Worker& worker) {
    if (worker.wants_another_kick.exchange(false) && worker.current()) worker.kick();
  });
  return repeat_at_ = kNever;
}

}  // namespace coshim::threads
