// How a thread passes between the program and the runtime.
//
// The gate is the fast way in: a call from libc's rewritten sites, on the thread's own stack. A trap is
// the complete one: a signal from the kernel, with every register saved. Traps bring faults, nudges,
// and `syscall` instructions outside libc. A call that came by the gate and turns out to need all the
// registers, to fork or to run a handler, returns to its stub and traps on the real instruction there.
#pragma once

#include "shim/threads/thread.h"

namespace coshim::threads {

// False, having said why, if libc cannot be rewritten.
bool open_gate();
void install_handlers();
// For the main thread, when it has first arrived on a loop.
void enter_program(Thread& main);

// Makes `child` return 0 from its parent's clone, on a new stack. False when memory has run out.
bool prepare_first_return(Thread& parent, Thread& child, char* stack_top);

// Whether the call in hand comes from syscall() or from outside libc, and not from a wrapper of libc's.
bool is_raw_call(const Thread& self);

// Leaves the runtime from a call that did not come through the gate, and runs any handlers. Returns the
// program's result, or -kRestartAlways.
long leave_by_libc(Thread& self, long result);

}  // namespace coshim::threads
