// The process that we have landed in: what it has, and whether it can take the runtime at all.
#pragma once

#include <sys/resource.h>
#include <sys/stat.h>

#include <csignal>
#include <cstdint>

namespace coshim {

// What stands in the way of every mode, or null.
const char* find_obstacle_in_host();

// Those by which servers are told to stop or reload, as the kernel's set.
inline constexpr uint64_t kStopSignals = (1 << SIGTERM | 1 << SIGINT | 1 << SIGQUIT | 1 << SIGHUP) >> 1;

bool has_other_threads();
rlimit64 limit_of(int resource);
// Whether to open and read it takes nothing from another reader, as it would of a pipe or a terminal.
bool is_plain_file(const struct stat& file);

// The program is about to restrict its own system calls, after which even a probe could be fatal.
inline constinit bool is_filtered = false;
inline void note_seccomp_filter() { is_filtered = true; }
inline bool has_seccomp_filter() { return is_filtered; }

}  // namespace coshim
