// Whether the process that we have landed in can take the runtime at all.
#pragma once

namespace coshim {

// What stands in the way of every mode, or null.
const char* find_obstacle_in_host();

bool has_other_threads();

// The program is about to restrict its own system calls, after which even a probe could be fatal.
inline constinit bool is_filtered = false;
inline void note_seccomp_filter() { is_filtered = true; }
inline bool has_seccomp_filter() { return is_filtered; }

}  // namespace coshim
