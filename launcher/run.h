#pragma once

#include <string>
#include <vector>

#include "shim/settings/options.h"

namespace coshim {

// Passes a flag's value on as its variable. Throws Failure if it is not allowed.
void export_flag(const Option& option, const std::string& value);

// Throws the Failure that run would, for bad settings or a program that cannot take the preload.
void require_shimmable(const std::string& program);

// Becomes the program, with the library preloaded. Throws Failure.
[[noreturn]] void run(std::vector<std::string> command);

}  // namespace coshim
