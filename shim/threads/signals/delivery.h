// Running the program's handlers. It is done as the kernel does it, by a frame on the program's stack
// and a change of registers, so a handler may block, jump out, unwind or edit its context.
#pragma once

#include "shim/threads/thread.h"

namespace coshim::threads {

// All of these need self.registers.

// Sets up a handler for each signal that can be delivered. `call_number` is that of the call whose
// result is in the registers, which may be a restart code, or -1.
void deliver_signals(Thread& self, long call_number);
// For a fault, which ends the process if it is blocked or ignored.
void force_signal(Thread& self, const siginfo_t& info);

long sys_rt_sigreturn(Thread& self);
long sys_sigaltstack(Thread& self, const Call& call);

}  // namespace coshim::threads
