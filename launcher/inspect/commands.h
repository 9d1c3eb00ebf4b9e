// commands.h: ps, stacks, stats and top. Each throws Failure if the process cannot be read.
#pragma once

#include <sys/types.h>

#include <cstdint>

namespace coshim::inspect {

enum class Format { kText, kJson, kFolded, kPrometheus };

void ps(pid_t pid, Format format);
void stacks(pid_t pid, Format format);
void stats(pid_t pid, Format format);
// A count of 0 goes on until the process ends.
void top(pid_t pid, double interval_seconds, uint64_t count);

}  // namespace coshim::inspect
