// The start and end of a thread. glibc does everything but the clone and the exit themselves.
#pragma once

#include <linux/sched.h>

#include "shim/threads/scheduler/thread.h"

namespace coshim::threads {

// Whether this clone is glibc's, for a new pthread.
bool is_pthread(const clone_args& request);
long start_thread(Thread& self, const clone_args& request);

// The rest of an exit, on the worker's stack: once the id is cleared, glibc may reuse the thread's.
void reap_thread(Thread& thread, Worker& worker);

}  // namespace coshim::threads
