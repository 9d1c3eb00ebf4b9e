#include "shim/threads/scheduler/call_history.h"

#include <sys/resource.h>

#include <algorithm>
#include <atomic>

#include "shim/syscalls/table.h"

namespace coshim::threads {
namespace {

// A call at 0 is only timed. A slow one goes to 1, where the kernel is asked whether the next one
// slept, since time alone may be work or pre-emption. Each sleep adds kSleep; each other call takes 1.
constexpr int kSleep = 6;
constexpr int kExpected = kSleep + 2;
constexpr int kHighest = 4 * kSleep;
constexpr Nanoseconds kSlow = 50 * kMicrosecond;
constexpr uint32_t kSampleEvery = 16;

std::atomic<uint8_t> scores[syscalls::kNumbers];

long voluntary_switches() {
  rusage usage{};
  raw::call(SYS_getrusage, RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

bool is_observed(long number) {
  return number >= 0 && number < syscalls::kNumbers && !syscalls::has(number, syscalls::kMaps);
}

}  // namespace

bool hardly_ever_sleeps(long number) {
  return !is_observed(number) ||
         (syscalls::has(number, syscalls::kQuick) && scores[number].load(std::memory_order_relaxed) <= 1);
}

bool is_expected_to_sleep(long number) {
  return is_observed(number) && scores[number].load(std::memory_order_relaxed) >= kExpected;
}

CallObserver::CallObserver(long number, bool enabled, uint32_t& random) {
  if (!enabled || !is_observed(number)) return;
  score_ = scores[number].load(std::memory_order_relaxed);
  random = random * 1664525 + 1013904223;
  if (score_ == 0 && random > UINT32_MAX / kSampleEvery) return;
  number_ = number;
  if (score_ != 0) sleeps_before_ = voluntary_switches();
  began_ = now();
}

void CallObserver::record() const {
  const bool slow = now() - began_ > kSlow;
  if (score_ == 0) {
    if (slow) scores[number_].store(1, std::memory_order_relaxed);
  } else if (slow && voluntary_switches() != sleeps_before_) {
    scores[number_].store(std::min(score_ + kSleep, kHighest), std::memory_order_relaxed);
  } else {
    scores[number_].store(score_ - 1, std::memory_order_relaxed);
  }
}

bool CallObserver::expects_sleep() const { return score_ >= kExpected; }

void note_long_sleep(long number) {
  if (is_observed(number)) scores[number] = std::min(scores[number] + kExpected / 2, kHighest);
}

}  // namespace coshim::threads
