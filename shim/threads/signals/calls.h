// The system calls that block, await and send signals.
#pragma once

#include "shim/threads/thread.h"

namespace coshim::threads {

long sys_rt_sigprocmask(Thread& self, const Call& call);
long sys_rt_sigpending(Thread& self, const Call& call);
long sys_rt_sigtimedwait(Thread& self, const Call& call);
long sys_pause(Thread& self);
long sys_signalfd(Thread& self, const Call& call);

// tkill, tgkill and rt_tgsigqueueinfo.
long sys_kill_thread(Thread& self, const Call& call);
// kill, rt_sigqueueinfo and pidfd_send_signal.
long sys_kill_process(Thread& self, const Call& call);

// For the calls that take a mask to wait with: takes it out of the call, and has `serve` do the rest.
long with_call_mask(Thread& self, const Call& call, long (*serve)(Thread&, const Call&));

}  // namespace coshim::threads
