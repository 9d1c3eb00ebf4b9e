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
constexpr Nanoseconds kSlow = 25 * kMicrosecond;
// A needless hand-off is far cheaper than a missed sleep, so on its descriptor a long one counts for longer.
constexpr Nanoseconds kSleepForEachCall = 16 * kMicrosecond;
constexpr uint32_t kSampleEvery = 16;

using Score = std::atomic<uint8_t>;
constexpr auto kRelaxed = std::memory_order_relaxed;
constexpr int kDescriptorBits = 12;

Score scores[syscalls::kNumbers];
Score scores_on_descriptors[1 << kDescriptorBits];

long voluntary_switches() {
  rusage usage{};
  raw::call(SYS_getrusage, RUSAGE_THREAD, &usage);
  return usage.ru_nvcsw;
}

bool is_observed(long number) {
  return number >= 0 && number < syscalls::kNumbers && !syscalls::has(number, syscalls::kMaps);
}

Score& score_on_descriptor(const Call& call) {
  const auto key = static_cast<uint32_t>(call.arguments[0] * syscalls::kNumbers + call.number);
  return scores_on_descriptors[key * 0x9e3779b1U >> (32 - kDescriptorBits)];
}

Score& score_of(const Call& call) {
  Score& own = score_on_descriptor(call);
  return own.load(kRelaxed) != 0 ? own : scores[call.number];
}

// Null for a call that has no history on descriptors.
Score* own_score(const Call& call) {
  const bool has_descriptor = syscalls::row_of(call.number).arguments[0] == 'f' && call.get<int>(0) >= 0;
  return has_descriptor && !syscalls::has(call.number, syscalls::kQuick) ? &score_on_descriptor(call)
                                                                         : nullptr;
}

void raise(Score& score, Nanoseconds by, int highest) {
  score.store(std::min<Nanoseconds>(score.load(kRelaxed) + by, highest), kRelaxed);
}

// A descriptor that is known to sleep says nothing of the others.
void note_sleep(const Call& call, int weight, Nanoseconds length) {
  Score* own = own_score(call);
  if (!own || own->load(kRelaxed) < kExpected) raise(scores[call.number], weight, kHighest);
  if (own) raise(*own, weight + length / kSleepForEachCall, UINT8_MAX);
}

}  // namespace

bool hardly_ever_sleeps(long number) {
  return !is_observed(number) ||
         (syscalls::has(number, syscalls::kQuick) && scores[number].load(kRelaxed) <= 1);
}

bool is_expected_to_sleep(const Call& call) {
  return is_observed(call.number) && score_of(call).load(kRelaxed) >= kExpected;
}

CallObserver::CallObserver(const Call& call, bool enabled, uint32_t& random) {
  if (!enabled || !is_observed(call.number)) return;
  score_ = score_of(call).load(kRelaxed);
  random = random * 1664525 + 1013904223;
  if (score_ == 0 && random > UINT32_MAX / kSampleEvery) return;
  call_ = &call;
  if (score_ != 0) sleeps_before_ = voluntary_switches();
  began_ = now();
}

void CallObserver::record() const {
  const Nanoseconds length = now() - began_;
  Score& score = score_of(*call_);
  if (score_ == 0) {
    if (length <= kSlow) return;
    score.store(1, kRelaxed);
    if (Score* own = own_score(*call_)) own->store(1, kRelaxed);
  } else if (length > kSlow && voluntary_switches() != sleeps_before_) {
    note_sleep(*call_, kSleep, length);
  } else if (const int before = score.load(kRelaxed)) {
    score.store(before - 1, kRelaxed);
  }
}

bool CallObserver::expects_sleep() const { return score_ >= kExpected; }

void note_long_sleep(const Call& call) {
  if (is_observed(call.number)) note_sleep(call, kExpected / 2, 0);
}

}  // namespace coshim::threads
