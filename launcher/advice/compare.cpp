#include <fmt/core.h>

#include "launcher/advice/commands.h"
#include "launcher/advice/json.h"
#include "launcher/advice/round.h"
#include "launcher/advice/work.h"
#include "launcher/failure.h"
#include "launcher/preload.h"
#include "launcher/run.h"

namespace coshim::advice {
namespace {

Run run_aloud(Children& children, const Trial& trial, Side side, const std::string& round) {
  fmt::print(stderr, "{:<10}{:<8}", round, side == Side::kNative ? "native" : "coshim");
  try {
    Run run = run_once(children, trial, side);
    fmt::print(stderr, "{:.2f} s of CPU in {:.2f} s{}\n", run.cpu_seconds, run.seconds,
               run.work ? fmt::format(", for {} units", rounded(*run.work)) : "");
    return run;
  } catch (...) {
    fmt::print(stderr, "stopped\n");
    throw;
  }
}

Comparison run_rounds(const Trial& trial, std::string& judgement) {
  Children children;
  // Natively first, so that a mistake in either command is not blamed on coshim.
  run_aloud(children, trial, Side::kNative, "warm-up");
  judgement = run_aloud(children, trial, Side::kInspected, "warm-up").judgement;
  std::vector<Pair> rounds;
  for (int round = 1;; ++round) {
    const auto run = [&](Side side) {
      return run_aloud(children, trial, side, fmt::format("round {}", round));
    };
    Pair& pair = rounds.emplace_back();
    // Each goes first in turn, so that a drift favours neither.
    if (round % 2 == 1) pair.native = run(Side::kNative);
    pair.shimmed = run(Side::kShimmed);
    if (round % 2 == 0) pair.native = run(Side::kNative);
    if (trial.rounds != 0 ? round == trial.rounds : is_enough(rounds)) return compare_rounds(rounds);
  }
}

void print_text(const Comparison& result, const std::string& judgement) {
  const auto spread = [](const Range& range) {
    return fmt::format("({}-{})", rounded(range.low), rounded(range.high));
  };
  std::vector<Lines> cells = {{"", "NATIVE", "(RANGE)", "COSHIM", "(RANGE)", "GAIN", "(99% SURE)"}};
  for (const Measure& each : result.measures) {
    cells.push_back(
        {each.label, rounded(each.native.middle), spread(each.native), rounded(each.shimmed.middle),
         spread(each.shimmed), each.gain ? fmt::format("{:.2f}x", each.gain->middle) : "-",
         each.gain && is_bounded(*each.gain) ? fmt::format("({:.2f}-{:.2f})", each.gain->low, each.gain->high)
                                             : "(unknown)"});
  }
  // Many loads exit with 0 whatever the replies were.
  if (const Pair& last = result.rounds.back();
      !last.native.load_output.empty() || !last.shimmed.load_output.empty()) {
    fmt::print("The load's last output, natively:\n{}\nUnder coshim:\n{}\n\n", last.native.load_output,
               last.shimmed.load_output);
  }
  print_lines(tabulate("<><><><", cells));
  fmt::print("\nunder coshim, at its peak: {}\n", printable(judgement));
  for (const std::string& note : result.notes) fmt::print("note: {}\n", note);
  if (!result.verdict.empty()) fmt::print("verdict: {} ({})\n", result.verdict, result.explanation);
}

}  // namespace

void compare(const Trial& trial, bool as_json) {
  if (trial.load.find_first_not_of(' ') == std::string::npos) throw Failure(kExitFailed, "--load is empty");
  if (!trial.count.empty()) work_in(trial.count, "");
  require_shimmable(trial.server[0]);
  remove_from_ld_preload();
  continue_behind_proxy();
  try {
    std::string judgement;
    const Comparison result = run_rounds(trial, judgement);
    fmt::print(stderr, "\n");
    as_json ? print_json(result, judgement) : print_text(result, judgement);
    if (!result.verdict.empty()) return;
    flush_output();
    throw Failure(kExitFailed, "no verdict: " + result.explanation);
  } catch (const Interrupted& interruption) {
    raise(interruption.signal);
    throw;
  }
}

}  // namespace coshim::advice
