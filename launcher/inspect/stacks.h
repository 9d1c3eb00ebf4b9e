// stacks.h: a backtrace of every coroutine.
#pragma once

#include "launcher/inspect/runtime.h"

namespace coshim::inspect {

// Identical ones are merged, and the commonest come first.
std::vector<Stack> collect_stacks(const Runtime& runtime);

}  // namespace coshim::inspect
