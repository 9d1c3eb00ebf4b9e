// A thread's id, name and CPU time, by system calls and in /proc.
#pragma once

#include <optional>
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

// proc_files.cpp

// Opens a file that stands in for one in this thread's folder of /proc. Nothing, if a kernel thread's will
// do.
std::optional<long> open_thread_file(Thread& self, pid_t id, std::string_view name, int flags);
// Remembers that the descriptor is this thread's folder, and gives the thread back, or 0.
void note_thread_folder(int fd, pid_t id);
pid_t thread_of_folder(int fd);

// True, with the result, if the call is a write to a `comm` file.
bool write_name_file(const Call& call, long& result);
void close_name_file(int fd);

// proc_paths.cpp

// Whether the path, from this descriptor, leads to the same file as the absolute one.
bool is_same_file(int from, const char* path, const char* absolute);

}  // namespace coshim::threads
