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

// A figure of 0 gives no ratio.
Measure measure(const std::vector<Pair>& rounds, const char* key, const char* label,
                double (*read)(const Run&), bool more_is_better = false) {
  std::vector<double> native, shimmed, logarithms;
  for (const Pair& pair : rounds) {
    native.push_back(read(pair.native));
    shimmed.push_back(read(pair.shimmed));
    logarithms.push_back((more_is_better ? -1 : 1) * std::log(native.back() / shimmed.back()));
  }
  Measure result = {key, label, spread_of(native), spread_of(shimmed), {}};
  if (result.native.low > 0 && result.shimmed.low > 0) result.gain = interval_of(logarithms);
  return result;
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

void decide(Comparison& result, const std::vector<Criterion>& criteria, const std::optional<Range>& memory) {
  bool is_better = false, is_worse = false, are_narrow = true;
  Lines clear, unclear;
  for (const auto& [gain, what] : criteria) {
    is_better |= direction(gain) > 0;
    is_worse |= direction(gain) < 0;
    are_narrow &= is_narrow(gain);
    if (direction(gain) != 0) clear.push_back(change(gain, what));
    unclear.push_back(!is_bounded(gain) ? fmt::format("the gain in {} is unknown", what)
                                        : fmt::format("the gain in {} is between {:.2f}x and {:.2f}x", what,
                                                      gain.low, gain.high));
  }
  // One that leans the other way may yet turn out to be clear.
  const bool may_conflict = std::ranges::any_of(criteria, [&](const Criterion& each) {
    return direction(each.gain) == 0 && (is_better ? 1 / each.gain.middle : each.gain.middle) > kNarrow;
  });
  result.verdict = is_better == is_worse ? "no clear difference" : is_better ? "better" : "worse";
  result.is_settled = clear.empty() ? are_narrow : !may_conflict;
  Lines parts = clear.empty() ? unclear : clear;
  if (memory && direction(*memory) != 0 && !is_narrow(*memory)) parts.push_back(change(*memory, "memory"));
  result.explanation = joined(parts, ", ");
}

// A load of so many whole seconds may take a tenth more to notice that they are over, as wrk does.
bool runs_for_fixed_time(const std::vector<Pair>& rounds) {
  std::vector<double> times;
  for (const Pair& pair : rounds) times.insert(times.end(), {pair.native.seconds, pair.shimmed.seconds});
  std::ranges::sort(times);
  const double shortest = times[0], most_within = times[times.size() * 3 / 4];
  const double whole = std::floor(shortest);
  return shortest >= kLeastSeconds && most_within < 1.02 * std::max(shortest, whole + 0.12 * (whole > 0));
}

size_t lost_by(const std::vector<Pair>& rounds, Run Pair::*side) {
  size_t lost = 0;
  for (const Pair& pair : rounds) lost += (pair.*side).processes_lost;
  return lost;
}

// Why these rounds allow no verdict, whatever their gains. Empty if they do.
std::string flaw_in(const std::vector<Pair>& rounds) {
  const size_t lost_natively = lost_by(rounds, &Pair::native), lost_shimmed = lost_by(rounds, &Pair::shimmed);
  if ((lost_shimmed == 0) != (lost_natively == 0)) {
    return fmt::format(
        "{} of the server ended {}. Look in its log for a crash.",
        counted(lost_shimmed + lost_natively, "process"),
        lost_shimmed != 0 ? "under coshim, and none natively" : "natively, and none under coshim");
  }
  if (!rounds[0].native.work && runs_for_fixed_time(rounds)) {
    return "the load took as long in each run, so it seems to run for a fixed time. Give --count, to read "
           "the work done from its output.";
  }
  return "";
}

}  // namespace

Comparison compare_rounds(const std::vector<Pair>& rounds) {
  Measure cpu = measure(rounds, "cpu_seconds", "CPU (s)", [](const Run& run) { return run.cpu_seconds; });
  Measure time =
      measure(rounds, "load_seconds", "Load's time (s)", [](const Run& run) { return run.seconds; });
  const Measure memory =
      measure(rounds, "memory_mib", "Memory (MiB)", [](const Run& run) { return run.memory_mib; });
  const Measure threads =
      measure(rounds, "kernel_threads", "Kernel threads", [](const Run& run) { return run.kernel_threads; });
  if (std::min(cpu.native.middle, cpu.shimmed.middle) < kLeastCpuSeconds) cpu.gain.reset();
  if (std::max(time.native.middle, time.shimmed.middle) < kLeastSeconds) time.gain.reset();
  Comparison result;
  result.rounds = rounds;
  result.measures = {cpu, time, memory, threads};
  const bool has_work = rounds[0].native.work.has_value();
  if (has_work) {
    Measure cost = measure(rounds, "cpu_us_per_unit", "CPU for each unit (us)",
                           [](const Run& run) { return 1e6 * run.cpu_seconds / run.work.value_or(1); });
    Measure rate = measure(
        rounds, "units_per_second", "Units each second",
        [](const Run& run) { return run.work.value_or(0) / run.seconds; }, true);
    if (!cpu.gain) cost.gain.reset();
    if (!time.gain) rate.gain.reset();
    result.measures.insert(result.measures.begin(), {cost, rate});
  }

  std::vector<Criterion> criteria;
  if (const auto& gain = result.measures[0].gain)
    criteria.push_back({*gain, has_work ? "CPU for each unit" : "CPU"});
  if (const auto& gain = result.measures[1].gain)
    criteria.push_back({*gain, has_work ? "time for each unit" : "time"});
  decide(result, criteria, memory.gain);

  const bool is_unclear = result.verdict == "no clear difference";
  std::string flaw = flaw_in(rounds);
  if (flaw.empty() && !cpu.gain && is_unclear)
    flaw =
        "the server used too little CPU to measure. Is the load long enough, and does it reach the server?";
  if (!flaw.empty()) {
    result.verdict.clear();
    result.explanation = flaw;
    result.is_settled = true;
  } else if (!cpu.gain) {
    result.notes.push_back("The server used too little CPU to measure, so the verdict is on time alone.");
  } else if (is_unclear && !result.is_settled) {
    result.notes.push_back(
        "The rounds differ widely. A longer load, more --rounds or a quieter machine would tell more.");
  }
  if (const size_t lost = lost_by(rounds, &Pair::shimmed); lost != 0 && flaw.empty()) {
    result.notes.push_back(fmt::format(
        "{} of the server ended under coshim and {} natively, with no sign of a clean exit. Its log tells "
        "whether they retired or crashed.",
        counted(lost, "process"), lost_by(rounds, &Pair::native)));
  }
  return result;
}

bool is_enough(const std::vector<Pair>& rounds) {
  constexpr size_t kLeast = 5, kMost = 10;
  return rounds.size() >= kMost || (rounds.size() >= kLeast && compare_rounds(rounds).is_settled);
}

}  // namespace coshim::advice
