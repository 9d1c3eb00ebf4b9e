// conditions.h: what a conditional instruction shows about the values that were compared.
#pragma once

#include "shim/x86_64/analysis/state.h"

namespace coshim::analysis {

// `condition` is the low four bits of the opcode of a jcc, setcc or cmovcc. Its lowest bit negates it.
bool can_hold(const Comparison& flags, unsigned condition);
void assume(State& state, unsigned condition);

}  // namespace coshim::analysis
