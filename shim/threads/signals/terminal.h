// Job control. The terminal driver stops a background job only if the calling kernel thread has SIGTTIN
// or SIGTTOU unblocked, and workers block both.
#pragma once

#include "shim/threads/thread.h"

namespace coshim::threads {

// The signal that the call would raise in a background job, or 0.
int job_control_signal(const Call& call);
// Makes such a call, in the kernel.
long call_terminal(Thread& self, const Call& call, int signal);

}  // namespace coshim::threads
