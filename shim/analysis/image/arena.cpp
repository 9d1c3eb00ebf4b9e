#include "shim/analysis/image/arena.h"

// std::vector calls this for a size that no arena could hold. libstdc++'s own would bring along its
// exception machinery, whose static constructor calls malloc at the start of every program.
[[gnu::weak]] void std::__throw_length_error(const char* /*what*/) { __builtin_trap(); }
