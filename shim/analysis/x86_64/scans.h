// scans.h: finds in machine code what libc keeps to itself.
#pragma once

#include "shim/analysis/x86_64/machine.h"

namespace coshim::analysis {

using Registration = std::pair<uintptr_t, uintptr_t>;  // A function and its argument.

// The module's destructors, and whatever its code gives to atexit.
Set<Registration> find_exit_handlers(World& world, Program& program, const code::Module& module);

// The first static or thread-local buffer that a function of libc names, or 0. Calling the function to ask
// would overwrite what the program may still hold there.
uintptr_t find_libc_buffer(Image& image, Program& program, const char* function);

}  // namespace coshim::analysis
