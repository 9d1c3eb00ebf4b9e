// What a thread can ask about itself or another: its CPU time and its name.
#pragma once

#include "shim/threads/thread.h"

namespace coshim::threads {

// Of the caller, or of any thread under the table's lock.
Nanoseconds cpu_time_of(Thread& thread);

// clock_gettime and clock_getres.
long sys_read_clock(Thread& self, const Call& call);
long sys_getrusage(Thread& self, const Call& call);
// For a call that the kernel must make on this clock. A thread's CPU clock needs a kernel thread.
clockid_t kernel_clock_for(Thread& self, clockid_t clock);

long sys_prctl(Thread& self, const Call& call);
// False if there is no such thread.
bool rename_thread(pid_t id, const char* name);

}  // namespace coshim::threads
