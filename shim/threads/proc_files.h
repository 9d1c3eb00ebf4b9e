// Paths under /proc that name a thread by an id which the kernel does not know. `comm` and `stat` are
// emulated, as glibc keeps names in one and Java reads times from the other; every other file is a kernel
// thread's.
#pragma once

#include "shim/threads/thread.h"

namespace coshim::threads {

void start_proc_files();

// For a call whose argument `index` is a path.
long with_thread_paths(Thread& self, const Call& call, int index);

inline constinit std::atomic<unsigned> open_name_files = 0;
// True, with the result, if the call is a write to a `comm` file.
bool write_name_file(const Call& call, long& result);
void close_name_file(int fd);

}  // namespace coshim::threads
