// The process that we have landed in: what it has, and whether it can take the runtime at all.
#pragma once

#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/types.h>

namespace coshim {

// What stands in the way of every mode, or null.
const char* find_obstacle_in_host();

bool has_other_threads();
// A pre-fork master, say. 0 for a daemon, or for what a service manager has started.
pid_t parent_in_session();
// Whether a listener would outlive this process: it is a pre-forked worker, or was started with the listener.
bool may_share_listener();
rlimit64 limit_of(int resource);
// Whether to open and read it takes nothing from another reader, as it would of a pipe or a terminal.
bool is_plain_file(const struct stat& file);

// The program has restricted its own system calls, after which even a probe could be fatal.
inline constinit bool is_filtered = false;
inline void note_seccomp_filter() { is_filtered = true; }
inline bool has_seccomp_filter() { return is_filtered; }

}  // namespace coshim
