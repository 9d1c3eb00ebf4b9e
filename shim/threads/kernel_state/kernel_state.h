// Threads that change what the kernel keeps for each thread.
#pragma once

#include "shim/threads/scheduler/thread.h"

namespace coshim::threads {

// `what` completes "a thread ...", or is null if the thread changes nothing that is inherited. Returns the
// kernel's id for the thread with this id, or -errno. If that is the caller, it returns on the new kernel
// thread.
long dedicate(Thread& self, pid_t id, const char* what);
long call_on_own_kernel_thread(Thread& self, const Call& call, const char* what);

// The id by which the kernel can be asked about this thread, 0 being the caller. Others' ids are kept.
pid_t kernel_id_for(Thread& self, pid_t id);

// For the calling kernel thread.
bool has_state_to_inherit(Worker& worker);

// seccomp, and prctl with PR_SET_SECCOMP.
long sys_seccomp(Thread& self, const Call& call);

}  // namespace coshim::threads
