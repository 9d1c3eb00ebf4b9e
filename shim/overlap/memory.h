// Natively a handler has all the memory that the process may use. So younger connections run only while the
// process has grown by less than a quarter of the room that it had at first. Size counts against
// RLIMIT_AS and RLIMIT_DATA, and resident memory against the cgroup's limit and the machine's memory.
#pragma once

#include "shim/overlap/connection.h"

namespace coshim::overlap::memory {

// Returns 0 or -errno.
long start();
void stop();

// Filling memory takes time, so it is measured again after some has been spent.
void note_work(Nanoseconds length);
bool is_short();

// mmap, mremap, munmap and brk.
long sys_map(Connection& self, const Call& call, bool may_suspend);

}  // namespace coshim::overlap::memory
