// The handlers read a call's arguments themselves, and this mode has no handler for faults: those stay the
// program's. So pointers are checked beforehand, and a call with a bad one is left to the kernel.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shim/syscalls/call.h"

namespace coshim::overlap::pointers {

// Memory between the caller's frame and this end of the main stack is known to be good.
void start(uintptr_t stack_end);

bool is_readable(const void* begin, size_t size);
bool is_writable(void* begin, size_t size);

// Whether all that the handlers would read or write for this call is there. Data goes through the kernel.
bool are_good(const Call& call);

}  // namespace coshim::overlap::pointers
