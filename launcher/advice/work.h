// work.h: reads the work that a load has done from its output.
#pragma once

#include <string>

namespace coshim::advice {

// The number in the first group of the last match, or 0. Throws Failure for a pattern that could give none.
double work_in(const std::string& pattern, const std::string& output);

}  // namespace coshim::advice
