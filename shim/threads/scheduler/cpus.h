// The CPUs that the process may use.
#pragma once

#include "shim/threads/scheduler/worker.h"

namespace coshim::threads {

// As many as affinity and the cgroup's quota allow.
unsigned usable_cpus();

void pin_to_slot(Worker& worker);
// Gives a kernel thread, 0 for the caller, the process's own affinity back.
void unpin(pid_t id);
void unpin(Worker& worker);

}  // namespace coshim::threads
