// The CPUs that the process may use, which an operator can change at any time.
#pragma once

#include "shim/threads/scheduler/worker.h"

namespace coshim::threads {

namespace cpus {

// As the mode starts, and if it fails to.
void learn();
void forget();
// As many as affinity and the cgroup's quota allowed at the last look.
unsigned count();
// The monitor's.
void count_again();

// Before a turn of the main thread on a shared worker. To outsiders its id is the monitor's kernel thread, so
// if they have changed the affinity of that alone, the main thread is bound to it.
void follow_main_affinity(Thread& main, Worker& worker);
// Whether that has happened to the caller, and the others have not been given the same since.
bool has_own_affinity(const Worker& caller);

}  // namespace cpus

void pin_to_slot(Worker& worker);
// Gives a kernel thread, 0 for the caller, the process's own affinity back.
void unpin(pid_t id);
void unpin(Worker& worker);

}  // namespace coshim::threads
