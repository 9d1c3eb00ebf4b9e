#include "shim/threads/scheduler/capacity.h"

#include <algorithm>

#include "shim/threads/scheduler/cpus.h"
#include "shim/threads/scheduler/pool.h"

namespace coshim::threads {
namespace {

constexpr Nanoseconds kPeriod = 100 * kMillisecond;
constexpr Nanoseconds kCompareEvery = 3 * kSecond;
constexpr int kMostDoublings = 8;
constexpr int64_t kEnoughEvents = 50;
constexpr int64_t kManyPreemptions = 10;
// Work that keeps more CPUs than this busy is running in parallel.
constexpr double kParallel = 1.6;
constexpr double kSaturated = 0.9;

}  // namespace

Capacity::Usage Capacity::measure(Nanoseconds time) {
  timespec cpu_time{};
  read_clock_by_call(CLOCK_PROCESS_CPUTIME_ID, &cpu_time);
  Usage totals = {time, to_nanoseconds(cpu_time), 0, 0, static_cast<int64_t>(status.preemptions.load())};
  pool::for_each_worker([&](const Worker& worker) {
    totals.events += static_cast<int64_t>(worker.events.get());
    totals.lock_waits += static_cast<int64_t>(worker.futex_waits.get());
  });
  const Usage before = std::exchange(totals_, totals);
  return {time - before.time, totals.cpu_time - before.cpu_time, totals.events - before.events,
          totals.lock_waits - before.lock_waits, totals.preemptions - before.preemptions};
}

Capacity::State Capacity::next_state(const Usage& period, Nanoseconds time) {
  const bool computes = period.preemptions > kManyPreemptions;
  const double gain = period.rate() / reference_.rate();
  switch (state_) {
    case State::kAll:
      reference_ = period;
      return time >= stays_until_ && period.events >= kEnoughEvents && period.lock_waits > period.events &&
                     period.cpus() < kParallel && !computes
                 ? State::kTrial
                 : State::kAll;
    case State::kTrial:
      if (computes || gain < 0.95 || period.cpus() > 0.9 * gain * reference_.cpus()) {
        stays_until_ = time + (kPeriod << (failed_trials_ = std::min(failed_trials_ + 1, kMostDoublings)));
        return State::kAll;
      }
      failed_trials_ = 0;
      reference_ = period;
      stays_until_ = time + kCompareEvery;
      return State::kOne;
    case State::kOne:
      if (time < stays_until_ && !computes && gain > 0.6 &&
          (period.cpus() < kSaturated || reference_.cpus() > kSaturated * kSaturated))
        return State::kOne;
  }
  stays_until_ = 0;
  return State::kAll;
}

void Capacity::adjust(Nanoseconds time) {
  if (time - totals_.time < kPeriod || settings().loops != 0) return;
  // The program's own filter may forbid the calls that this takes.
  const bool may_look = !process.all_threads_filtered;
  const unsigned cpus = may_look ? cpus::count_again() : cpus::count();
  if (may_look && cpus > 1) {
    state_ = next_state(measure(time), time);
  } else {
    state_ = State::kAll;
    totals_.time = time;
  }
  pool::set_limit(state_ == State::kAll ? cpus : 1);
}

}  // namespace coshim::threads
