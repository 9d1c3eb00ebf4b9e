// Where the preload's messages go: to what --log names, or else to the file that was standard error at load.
// Nothing is held open for them.
#pragma once

#include <array>

namespace coshim {

// Later, descriptor 2 may be a client or a file of the program's.
void remember_standard_error();

// What a message to standard error takes under a seccomp filter.
std::array<long, 4> calls_for_message();
void silence_messages();

}  // namespace coshim
