// The start and end of a thread. glibc does everything but the clone and the exit themselves.
#pragma once

#include <linux/sched.h>

#include "shim/threads/thread.h"

namespace coshim::threads {

// Set once the program has cloned a kernel thread of its own, behind glibc's back.
inline constinit std::atomic<bool> has_foreign_threads = false;

// Whether this clone is glibc's, for a new pthread.
bool is_pthread(const clone_args& request);
long start_thread(Thread& self, const clone_args& request);

long sys_exit(Thread& self, const Call& call);
// The rest of an exit, on the worker's stack: once the id is cleared, glibc may reuse the thread's.
void bury(Thread& thread, Worker& worker);

}  // namespace coshim::threads
