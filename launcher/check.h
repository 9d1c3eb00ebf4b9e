#pragma once

#include <string>

namespace coshim {

// Prints what coshim would do with a program, without running it. Returns 0 if it can be preloaded,
// else kExitFailed. Throws Failure if it is no program.
int check(const std::string& program);

}  // namespace coshim
