// A machine's speed drifts, so only the two runs of one round are set against each other. The logarithms of
// those ratios give a t interval, and a difference is clear only if all of that interval is beyond a margin.
#include "launcher/advice/comparison.h"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

namespace coshim::advice {
namespace {

constexpr double kMargin = 1.03;
constexpr double kNarrow =
    1.08;  // An interval within this of 1 leaves no room for a difference that matters.
// Below these, a round measures start-up and the clock.
constexpr double kLeastCpuSeconds = 0.02;
constexpr double kLeastSeconds = 0.1;

// Student's t for 99% on both sides. Past the table it errs on the wide side.
double quantile(size_t freedom) {
  constexpr double kTable[] = {63.657, 9.925, 5.841, 4.604, 4.032, 3.707, 3.499, 3.355, 3.250, 3.169};
  return freedom <= std::size(kTable) ? kTable[freedom - 1] : 2.576 + 5.93 / double(freedom);
}

Range spread_of(std::vector<double> values) {
  std::ranges::sort(values);
  return {(values[(values.size() - 1) / 2] + values[values.size() / 2]) / 2, values.front(), values.back()};
}

Range interval_of(const std::vector<double>& logarithms) {
  const auto count = double(logarithms.size());
  double mean = 0, variance = 0;
  for (const double each : logarithms) mean += each / count;
  for (const double each : logarithms) variance += (each - mean) * (each - mean) / (count - 1);
  const double reach = quantile(logarithms.size() - 1) * std::sqrt(variance / count);
  return {std::exp(mean), std::exp(mean - reach), std::exp(mean + reach)};
}

Measure measure(const std::vector<Pair>& rounds, const char* key, const char* label,
                double (*read)(const Run&), bool more_is_better = false) {
  constexpr double kTiny = 1e-6;
  std::vector<double> native, shimmed, logarithms;
  for (const Pair& pair : rounds) {
    native.push_back(read(pair.native));
    shimmed.push_back(read(pair.shimmed));
    const double ratio = std::max(native.back(), kTiny) / std::max(shimmed.back(), kTiny);
    logarithms.push_back(more_is_better ? -std::log(ratio) : std::log(ratio));
  }
  return {key, label, spread_of(native), spread_of(shimmed), interval_of(logarithms)};
}

// 1 if clearly better, and -1 if clearly worse.
int direction(const Range& gain) { return gain.low > kMargin ? 1 : gain.high < 1 / kMargin ? -1 : 0; }

bool is_narrow(const Range& gain) { return gain.low > 1 / kNarrow && gain.high < kNarrow; }

std::string change(const Range& gain, const char* what) {
  const int sign = direction(gain);
  return fmt::format("{:.2f}x {} {}", sign > 0 ? gain.middle : 1 / gain.middle, sign > 0 ? "less" : "more",
                     what);
}

struct Criterion {
  Range gain;
  const char* what;
};

void decide(Comparison& result, const std::vector<Criterion>& criteria, const Range& memory) {
  bool is_better = false, is_worse = false, are_narrow = true;
  Lines clear, unclear;
  for (const auto& [gain, what] : criteria) {
    is_better |= direction(gain) > 0;
    is_worse |= direction(gain) < 0;
    are_narrow &= is_narrow(gain);
    if (direction(gain) != 0) clear.push_back(change(gain, what));
    unclear.push_back(
        gain.high >= 100 * gain.low
            ? fmt::format("the gain in {} is unknown", what)
            : fmt::format("the gain in {} is between {:.2f}x and {:.2f}x", what, gain.low, gain.high));
  }
  // One that leans the other way may yet turn out to be clear.
  const bool may_conflict = std::ranges::any_of(criteria, [&](const Criterion& each) {
    return direction(each.gain) == 0 && (is_better ? 1 / each.gain.middle : each.gain.middle) > kNarrow;
  });
  result.verdict = is_better == is_worse ? "no clear difference" : is_better ? "better" : "worse";
  result.is_settled = clear.empty() ? are_narrow : !may_conflict;
  Lines parts = clear.empty() ? unclear : clear;
  if (criteria.empty()) parts = {"the load is too light to measure"};
  if (direction(memory) != 0 && !is_narrow(memory)) parts.push_back(change(memory, "memory"));
  result.explanation = joined(parts, ", ");
}

}  // namespace

Comparison compare_rounds(const std::vector<Pair>& rounds) {
  const Measure cpu =
      measure(rounds, "cpu_seconds", "CPU (s)", [](const Run& run) { return run.cpu_seconds; });
  const Measure time =
      measure(rounds, "load_seconds", "Load's time (s)", [](const Run& run) { return run.seconds; });
  const Measure memory =
      measure(rounds, "memory_mib", "Memory (MiB)", [](const Run& run) { return run.memory_mib; });
  const Measure threads =
      measure(rounds, "kernel_threads", "Kernel threads", [](const Run& run) { return run.kernel_threads; });
  Comparison result;
  result.rounds = rounds;
  result.measures = {cpu, time, memory, threads};
  Criterion by_cpu = {cpu.gain, "CPU"}, by_time = {time.gain, "time"};
  const bool has_work = rounds[0].native.work.has_value();
  if (has_work) {
    const Measure cost = measure(rounds, "cpu_us_per_unit", "CPU for each unit (us)",
                                 [](const Run& run) { return 1e6 * run.cpu_seconds / run.work.value_or(1); });
    const Measure rate = measure(
        rounds, "units_per_second", "Units each second",
        [](const Run& run) { return run.work.value_or(0) / run.seconds; }, true);
    result.measures.insert(result.measures.begin(), {cost, rate});
    by_cpu = {cost.gain, "CPU for each unit"};
    by_time = {rate.gain, "time for each unit"};
  }

  std::vector<Criterion> criteria;
  const auto reaches = [](const Measure& each, double least) {
    return std::max(each.native.middle, each.shimmed.middle) >= least;
  };
  if (reaches(cpu, kLeastCpuSeconds)) {
    criteria.push_back(by_cpu);
  } else {
    result.notes.push_back(
        "The server used too little CPU to judge. Is the load long enough, and does it reach it?");
  }
  if (reaches(time, kLeastSeconds)) criteria.push_back(by_time);
  decide(result, criteria, memory.gain);

  if (!has_work && time.native.middle > 0.9 && std::abs(std::log(time.gain.middle)) < std::log(kMargin))
    result.notes.push_back(
        "The load took as long either way. If it runs for a fixed time, the verdict needs --count.");
  if (!result.is_settled && result.verdict == "no clear difference")
    result.notes.push_back(
        "The rounds differ widely. A longer load, more --rounds or a quieter machine would tell more.");
  size_t lost_natively = 0, lost_shimmed = 0;
  for (const Pair& pair : rounds)
    lost_natively += pair.native.processes_lost, lost_shimmed += pair.shimmed.processes_lost;
  // A worker may also retire after so many requests, of which one side serves more.
  if (lost_shimmed != 0 && lost_natively == 0) {
    result.notes.push_back(
        fmt::format("{} of the server ended under coshim, and none natively. Look in its log for a crash.",
                    counted(lost_shimmed, "process")));
  }
  if (rounds[0].native.loses_children)
    result.notes.push_back(
        "The server ignores SIGCHLD, so the CPU time of its children that have ended is missing.");
  return result;
}

bool is_enough(const std::vector<Pair>& rounds) {
  constexpr size_t kLeast = 5, kMost = 10;
  return rounds.size() >= kMost || (rounds.size() >= kLeast && compare_rounds(rounds).is_settled);
}

}  // namespace coshim::advice
