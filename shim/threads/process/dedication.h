// The way out for a thread that changes kernel state which is per thread and cannot be emulated: it
// gets a kernel thread to itself for good, and so does each thread that it starts afterwards.
#pragma once

#include "shim/threads/thread.h"

namespace coshim::threads {

// `what` completes "a thread ...", or is null if the thread changes nothing that is inherited. Returns the
// kernel's id for the thread with this id, or -errno. If that is the caller, it returns on the new kernel
// thread.
long dedicate(Thread& self, pid_t id, const char* what);
long call_on_own_kernel_thread(Thread& self, const Call& call, const char* what);

// The id by which the kernel can be asked about this thread, 0 being the caller. Others' ids are kept.
pid_t kernel_id_for(Thread& self, pid_t id);

// These name a thread, in argument `index`.
long ask_about_thread(Thread& self, const Call& call, int index);
long change_thread(Thread& self, const Call& call, int index);

// For the calling kernel thread.
bool has_state_to_inherit(Worker& worker);

long sys_set_mempolicy(Thread& self, const Call& call);
long sys_capget(Thread& self, const Call& call);
long sys_unshare(Thread& self, const Call& call);

}  // namespace coshim::threads
