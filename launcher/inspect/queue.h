// queue.h: a queueing server's held clients and replies, which are in its helper processes.
#pragma once

#include <set>

#include "launcher/inspect/runtime.h"

namespace coshim::inspect {

// Workers share helpers, so each is counted only by the first to add it to `seen`.
std::vector<Row> list_queued(const Runtime& runtime, std::set<pid_t>& seen);

// The process's own counters, with what its helpers have at the moment.
std::vector<Counter> counters_with_helpers(const Runtime& runtime, std::set<pid_t>& seen);

}  // namespace coshim::inspect
