// Seccomp filters. A filter is written for the program's calls, not for those that the runtime makes
// in their place, so a thread that has one makes its own calls, on a kernel thread of its own.
#pragma once

#include "shim/threads/thread.h"

namespace coshim::threads {

// Set once a filter applies to every kernel thread.
inline constinit std::atomic<bool> all_threads_filtered = false;

// seccomp, and prctl with PR_SET_SECCOMP.
long sys_seccomp(Thread& self, const Call& call);

}  // namespace coshim::threads
