// futex(2), on which all of glibc's locks, condition variables and joins rest.
#pragma once

#include "shim/threads/thread.h"

namespace coshim::threads {

bool start_futexes();
long sys_futex(Thread& self, const Call& call);

// Wakes one waiter, as FUTEX_WAKE without the private flag does.
void wake_shared_futex(void* address, Loop& from);

// For when something that we cannot see may wait or wake: from then on every wait is the kernel's.
void leave_futexes_to_kernel(Loop* from);

}  // namespace coshim::threads
