// carried.h: the conclusions that follow from the findings.
#pragma once

#include "shim/x86_64/analysis/memory.h"

namespace coshim::analysis {

constexpr char kCarriesOver[] = "carries over from one connection to the next";

// Objects to anything that one connection may change and the next may read. Returns all such places.
SpanSet object_to_carried_state(World& world);

// Fills in the verdict's scratch, and the extent of the stack that the loop writes.
void find_scratch(World& world, const SpanSet& carried, bool is_complete);

}  // namespace coshim::analysis
