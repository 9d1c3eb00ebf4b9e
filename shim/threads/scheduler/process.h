// The state of this mode that belongs to one process. All of it lies in one section, which is cleared as the
// mode starts. So a forked child begins afresh, whatever its parent's other threads were in the middle of.
// What lies outside it is set anew at each start, or is meant to be inherited, as signalfd_signals is.
#pragma once

#include <atomic>

// For a variable whose initial value is all zero bytes.
#define COSHIM_PER_PROCESS [[gnu::section("coshim_per_process")]] constinit

namespace coshim::threads {

// The part that several files share.
struct Process {
  std::atomic<bool> all_threads_filtered = false;  // by seccomp
  std::atomic<bool> has_foreign_threads = false;   // which the program has cloned behind glibc's back
  std::atomic<bool> has_lone_reader = false;       // one at most, since a silent one keeps its kernel thread
  std::atomic<bool> kick_was_missed = false;       // set with a worker's wants_another_kick
  std::atomic<bool> is_short_of_workers = false;   // the last attempt to start one failed
  std::atomic<bool> signals_itself = false;        // by O_ASYNC, a lease or F_NOTIFY
  std::atomic<unsigned> open_thread_files = 0;     // descriptors of threads' files in /proc
};

[[gnu::visibility("hidden")]] extern Process process;

}  // namespace coshim::threads
