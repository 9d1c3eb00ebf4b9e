// verdict.h: explores the loop and the code that runs beside it, and sums up.
#pragma once

#include "shim/analysis/search/explorer.h"

namespace coshim::analysis {

void reach_verdict(World& world, Explorer& explorer, Mode mode);

}  // namespace coshim::analysis
