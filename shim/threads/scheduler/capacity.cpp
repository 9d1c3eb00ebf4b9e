#include "shim/threads/scheduler/capacity.h"

#include <algorithm>

#include "shim/threads/scheduler/cpus.h"
#include "shim/threads/scheduler/monitor.h"
#include "shim/threads/scheduler/pool.h"

namespace coshim::threads {
namespace {

constexpr Nanoseconds kCountCpusEvery = 100 * kMillisecond;
constexpr Nanoseconds kSampleEvery = 10 * kMillisecond;
// The monitor looks more often than this at loops that always have work.
constexpr Nanoseconds kRemindAfter = 30 * kMillisecond;
// Longer than a delayed acknowledgement, which is part of the load.
constexpr Nanoseconds kPause = 60 * kMillisecond;
constexpr Nanoseconds kPeriod = 100 * kMillisecond;
constexpr Nanoseconds kVerdictLasts = 20 * kPeriod;
constexpr int kMostDoublings = 6;
constexpr int64_t kEnoughTransfers = 100;
constexpr int64_t kManyPreemptions = 10;
// A second loop's wake-ups and cold caches show beside transfers that cost less than this.
constexpr Nanoseconds kCheapTransfer = 25 * kMicrosecond;
// Work that keeps more CPUs than this busy is running in parallel.
constexpr double kParallel = 1.6;
constexpr double kSaturated = 0.9;

constinit std::atomic<Nanoseconds> remind_at = 0;

}  // namespace

void Capacity::sample(Nanoseconds time) {
  timespec cpu_time{};
  read_clock_by_call(CLOCK_PROCESS_CPUTIME_ID, &cpu_time);
  Usage totals = {.time = time,
                  .cpu_time = to_nanoseconds(cpu_time),
                  .preemptions = static_cast<int64_t>(status.preemptions.load())};
  pool::for_each_worker([&](const Worker& worker) {
    totals.events += static_cast<int64_t>(worker.events.get());
    totals.transfers += static_cast<int64_t>(worker.transfers.get());
    totals.lock_waits += static_cast<int64_t>(worker.futex_waits.get());
    totals.long_turns += static_cast<Nanoseconds>(worker.long_turns_ns.get());
  });
  const Usage before = std::exchange(totals_, totals);
  if (time - before.time > kPause) return;
  for (const auto field : {&Usage::time, &Usage::cpu_time, &Usage::events, &Usage::transfers,
                           &Usage::lock_waits, &Usage::preemptions, &Usage::long_turns})
    period_.*field += totals.*field - before.*field;
}

Capacity::State Capacity::end_trial(bool has_paid) {
  streak_ = has_paid == had_paid_ ? std::min(streak_ + 1, kMostDoublings) : 1;
  had_paid_ = has_paid;
  periods_left_ = (has_paid ? 4 : 1) << std::min(streak_, has_paid ? 3 : kMostDoublings);
  return has_paid ? State::kOne : State::kAll;
}

Capacity::State Capacity::next_state(const Usage& period) {
  if (state_ == State::kAll) is_for_locks_ = period.lock_waits > period.events;
  // Cheap events must not come to wait behind long turns. Under one lock they would anyway.
  const bool computes =
      period.preemptions > kManyPreemptions || (!is_for_locks_ && period.long_turns > period.cpu_time / 16);
  const double gain = period.rate() / reference_.rate();
  periods_left_ -= periods_left_ != 0;
  if (state_ == State::kOne) {
    const bool is_same_load = !computes && gain > 0.5 &&
                              (period.cpus() < kSaturated || reference_.cpus() > kSaturated * kSaturated);
    if (is_same_load && periods_left_ != 0) return State::kOne;
    periods_left_ = 0;
    return State::kAll;
  }
  const Usage before = std::exchange(reference_, period);
  if (state_ == State::kTrial) {
    const double saving = gain * before.cpus() / period.cpus();
    return end_trial(!computes && gain > 0.9 && gain * saving > 1);
  }
  const bool may_pay = period.transfers >= kEnoughTransfers && period.cpus() < kParallel && !computes &&
                       (is_for_locks_ || period.cpu_time < period.transfers * kCheapTransfer);
  return may_pay && periods_left_ == 0 ? State::kTrial : State::kAll;
}

void Capacity::remind_monitor(Nanoseconds time) {
  if (time > remind_at.load(std::memory_order_relaxed)) monitor::wake();
}

Nanoseconds Capacity::expiry() const { return state_ == State::kAll ? kNever : judged_at_ + kVerdictLasts; }

Nanoseconds Capacity::adjust(Nanoseconds time) {
  if (time >= expiry()) {
    state_ = State::kAll;
    period_ = {};
    periods_left_ = 0;
  } else if (time - totals_.time < kSampleEvery) {
    return expiry();
  }
  // The program's own filter may forbid the calls that this takes.
  const bool may_look = !process.all_threads_filtered;
  if (may_look && time - counted_at_ > kCountCpusEvery) {
    counted_at_ = time;
    cpus::count_again();
  }
  const unsigned most = settings().loops != 0 ? settings().loops : cpus::count();
  const bool has_choice = may_look && most > 1;
  remind_at.store(has_choice ? time + kRemindAfter : kNever, std::memory_order_relaxed);
  if (has_choice) {
    sample(time);
    if (period_.time >= kPeriod || (state_ != State::kAll && period_.preemptions > kManyPreemptions)) {
      state_ = next_state(std::exchange(period_, {}));
      judged_at_ = time;
    }
  } else {
    state_ = State::kAll;
  }
  pool::set_limit(state_ == State::kAll ? most : 1);
  return expiry();
}

}  // namespace coshim::threads
