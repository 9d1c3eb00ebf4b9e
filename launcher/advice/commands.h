// commands.h: compare and check, which say beforehand whether coshim will help. They throw Failure.
#pragma once

#include <sys/types.h>

#include "launcher/advice/comparison.h"

namespace coshim::advice {

void compare(const Trial& trial, bool as_json);

// Without running it. Returns 0 if it can be preloaded, else kExitFailed.
int check_program(const std::string& program, bool as_json);
void check_process(pid_t pid, double seconds, bool as_json);

}  // namespace coshim::advice
