// verdict.h: explores the loop and the code that runs beside it, and sums up.
#pragma once

#include "shim/x86_64/analysis/search/explorer.h"

namespace coshim::analysis {

void reach_verdict(World& world, Explorer& explorer, Mode mode);

}  // namespace coshim::analysis
