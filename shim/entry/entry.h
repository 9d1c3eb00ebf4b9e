// How a thread that is a coroutine enters the runtime, other than by a hook.
//
// The gate is the fast way in: a call from libc's rewritten sites, on the thread's own stack. A trap is
// the complete one: a signal from the kernel, with every register saved. Traps bring faults, kicks,
// and `syscall` instructions outside libc.
#pragma once

#include "shim/arch/arch.h"

namespace coshim::threads {

GateAnswer serve_gate(void* caller, GateFrame* frame);
void on_signal(int signal, siginfo_t* info, void* context);

}  // namespace coshim::threads
