// round.h: one run of a server under its load.
#pragma once

#include "launcher/advice/children.h"
#include "launcher/advice/comparison.h"

namespace coshim::advice {

// The last is shimmed too. Looking into a server disturbs it, so such a run is not to be counted.
enum class Side { kNative, kShimmed, kInspected };

// Throws Failure if the server or the load fails. Otherwise nothing of either is left running.
Run run_once(Children& children, const Trial& trial, Side side);

}  // namespace coshim::advice
