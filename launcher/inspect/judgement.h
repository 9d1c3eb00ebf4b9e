// judgement.h: one line on whether coshim is of use to a process. It goes by counts, and measures no gain.
#pragma once

#include "launcher/inspect/report.h"

namespace coshim::inspect {

// Each reads "GROUNDS: OUTLOOK".
std::string judge(const Stats& stats);
// Of a service, by those of its processes in which coshim does most.
std::string judge(const std::vector<Stats>& all, LeftOut left_out);

// For where a measurement takes the outlook's place.
inline std::string grounds_of(const std::string& judgement) {
  return judgement.substr(0, judgement.rfind(": "));
}

}  // namespace coshim::inspect
