// A thread's id, name and CPU time, by system calls and in /proc.
#pragma once

#include "shim/threads/scheduler/thread.h"

namespace coshim::threads {

// Of the caller, or of any thread under the table's lock.
Nanoseconds cpu_time_of(Thread& thread);

// For a call that the kernel must make on this clock. A thread's CPU clock needs a kernel thread.
clockid_t kernel_clock_for(Thread& self, clockid_t clock);

// False if there is no such thread.
bool rename_thread(pid_t id, const char* name);

// True, with the result, if the call is a write to a `comm` file.
bool write_name_file(const Call& call, long& result);
void close_name_file(int fd);

}  // namespace coshim::threads
