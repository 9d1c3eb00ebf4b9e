// stats.h: reads the counters of processes, and does sums with them.
#pragma once

#include "launcher/inspect/selection.h"

namespace coshim::inspect {

// With what each one's helpers have at the moment. `also` may read more of each.
std::vector<Stats> read_stats(Selection& selection, const std::function<void(const Runtime&)>& also = {});

// `after`, with only what has been added since `before` in its times and growing counters.
std::vector<Stats> growth(const std::vector<Stats>& before, std::vector<Stats> after);

// Under the heading of the first, of which there must be one.
Stats total(const std::vector<Stats>& all);

}  // namespace coshim::inspect
