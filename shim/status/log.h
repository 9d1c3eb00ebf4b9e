// Where the preload's messages go: to what --log names, or else to the file that was standard error at load.
// Nothing is held open for them.
#pragma once

namespace coshim {

// Later, descriptor 2 may be a client or a file of the program's.
void remember_standard_error();

}  // namespace coshim
