// Checks of the program's pointers, for modes that leave faults to the program and so cannot catch their own.
#pragma once

#include <cstddef>
#include <cstdint>

#include "shim/syscalls/call.h"

namespace coshim::io {

// Just past the main thread's outermost frame.
uintptr_t end_of_main_stack();

bool is_readable(const void* begin, size_t size);
bool is_writable(void* begin, size_t size);

// Whether all that the handlers would read or write for this call is there. Data goes through the kernel.
bool has_good_pointers(const Call& call);

}  // namespace coshim::io
