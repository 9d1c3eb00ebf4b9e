// near.h: memory for stubs, which reach the code that they serve by 32-bit displacements.
#pragma once

#include "shim/code/module.h"

namespace coshim::patch {

inline constexpr size_t kPageSize = 4096;

// Writable pages within reach of all of `extent`, or 0 if there is no room.
uintptr_t map_near(code::Range extent, size_t size);

}  // namespace coshim::patch
