// Which memory other processes may share. A futex there must be the kernel's. The call's own flag does
// not tell: glibc leaves it off for pthread_join and for every robust mutex.
#pragma once

#include <cstdint>

#include "shim/threads/thread.h"

namespace coshim::threads {

void start_mappings();
bool is_shared_memory(const void* address);

long sys_mmap(Thread& self, const Call& call);
long sys_munmap(Thread& self, const Call& call);
long sys_mremap(Thread& self, const Call& call);
long sys_shmat(Thread& self, const Call& call);

}  // namespace coshim::threads
