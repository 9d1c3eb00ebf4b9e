// queue.h: a queueing server's held clients and replies, which are in its helper processes.
#pragma once

#include "launcher/inspect/runtime.h"

namespace coshim::inspect {

std::vector<Row> list_queued(const Runtime& runtime);

// The process's own counters, with what its helpers have at the moment.
std::vector<Counter> counters_with_helpers(const Runtime& runtime);

}  // namespace coshim::inspect
