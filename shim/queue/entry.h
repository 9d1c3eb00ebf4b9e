// The ways into queueing other than hooks.
#pragma once

#include <cstdint>

#include "shim/syscalls/call.h"

namespace coshim::queue {

uintptr_t end_of_main_stack();

// Leads the calling thread's calls inside libc to queue::serve. False if libc cannot be patched.
// Signals must be blocked.
bool open_gate();
void close_gate();

// For a dry run: from now on `serve` gets each system call from outside this library, and `give_up` is called
// on a fault or a timer. Every other signal stays blocked.
bool trap_every_call(long (*serve)(const Call&), void (*give_up)());

}  // namespace coshim::queue
