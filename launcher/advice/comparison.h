// comparison.h: what paired runs show, and how surely.
#pragma once

#include <optional>

#include "launcher/words.h"

namespace coshim::advice {

struct Trial {
  Lines server;
  std::string load;
  std::string count;  // a regular expression, or empty
  int rounds = 0;     // 0 for as many as the verdict needs
};

struct Run {
  double cpu_seconds = 0;
  double seconds = 0;     // that the load took
  double memory_mib = 0;  // these two at their peaks
  double kernel_threads = 0;
  std::optional<double> work;
  size_t processes_lost = 0;  // there as the load began, gone after it, and not seen to exit with 0
  std::string load_output;    // its end, printable
  std::string judgement;
};

struct Pair {
  Run native, shimmed;
};

struct Range {
  double middle = 0, low = 0, high = 0;
};

inline bool is_bounded(const Range& gain) { return gain.high < 100 * gain.low; }

struct Measure {
  std::string key, label;
  Range native, shimmed;      // the median, the least and the most
  std::optional<Range> gain;  // above 1 where coshim does better, with its 99% confidence interval
};

struct Comparison {
  std::vector<Pair> rounds;
  std::vector<Measure> measures;
  std::string verdict;  // "better", "worse" or "no clear difference"; empty if the figures allow none
  std::string explanation;
  Lines notes;
  bool is_settled = false;  // more rounds are unlikely to change it
};

// Of two rounds or more.
Comparison compare_rounds(const std::vector<Pair>& rounds);
bool is_enough(const std::vector<Pair>& rounds);

}  // namespace coshim::advice
