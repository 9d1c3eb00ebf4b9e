// Where the preload's messages go: to what --log names, or else to the file that was standard error at load.
// Nothing is held open for them.
#pragma once

#include <array>

namespace coshim {

// Later, descriptor 2 may be a client or a file of the program's.
void remember_standard_error();

// What messages and statistics take under a seccomp filter.
std::array<long, 7> calls_for_output();
// Set if the filter might forbid one of those.
inline constinit bool is_silenced = false;

}  // namespace coshim
