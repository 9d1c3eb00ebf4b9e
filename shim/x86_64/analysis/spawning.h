// spawning.h: a guess, for a loop that cannot be followed, at whether it hands its connections on.
#pragma once

#include "shim/x86_64/analysis/memory.h"
#include "shim/x86_64/analysis/operation.h"

namespace coshim::analysis {

// Whether code near accept's return starts a process or a thread. Either answer leaves the server as it
// is natively: this only decides whether its operator hears of it.
bool spawns_near_accept(World& world, Program& program);

}  // namespace coshim::analysis
