// other_entries.h: code that runs without being called by the loop, and may see what the loop leaves.
#pragma once

#include "shim/x86_64/analysis/explorer.h"

namespace coshim::analysis {

// Before the loop: fills in what signal handlers read and write.
void explore_signal_handlers(World& world, Explorer& explorer);

// After the loop: adds what atexit handlers and destructors read to the inherited reads.
void explore_exit_handlers(World& world, Explorer& explorer);

}  // namespace coshim::analysis
