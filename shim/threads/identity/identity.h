// A thread's id, name and CPU time, by system calls and in /proc.
#pragma once

#include <string_view>

#include "shim/threads/scheduler/thread.h"

namespace coshim::threads {

// Of the caller, or of any thread under the table's lock.
Nanoseconds cpu_time_of(Thread& thread);

struct KernelClock {
  clockid_t id = 0;
  pid_t thread = 0;  // whose CPU clock it stands for, if any

  // A kernel thread's clock lacks the time that the thread used before. False if `time` needs no change.
  bool translate(timespec& time) const;
};

// For a call that the kernel must make on this clock. A thread's CPU clock needs a kernel thread.
KernelClock kernel_clock_for(Thread& self, clockid_t clock);

// False if there is no such thread.
bool rename_thread(pid_t id, const char* name);

// proc_files.cpp. A thread file is one under /proc/PID/task/TID.

// Remembers that a kernel thread's file of this name, or its folder if there is no name, has been opened in
// place of this thread's. `is_own` if that kernel thread is this thread's alone. False when memory has run
// out.
bool note_thread_file(const Thread& self, int fd, int flags, pid_t id, std::string_view name, bool is_own);
// For a file that has been opened for writing, and has the name of a cgroup's list of threads.
void note_if_list_of_members(const Thread& self, int fd);
// The thread whose folder this is, or 0.
pid_t thread_of_folder(const Thread& self, int fd);

// While any such file is open, each call that may concern one goes here. What does not is passed to `serve`.
bool may_concern_thread_file(const Call& call);
long serve_thread_file(Thread& self, const Call& call, Handler* serve);

// proc_paths.cpp

// For execve and execveat.
long serve_program_path(Thread& self, const Call& call, Handler* execute);

// Whether the path, from this descriptor, leads to the same file as the absolute one.
bool is_same_file(int from, const char* path, const char* absolute);

}  // namespace coshim::threads
