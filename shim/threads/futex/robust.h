// A thread's list of the robust mutexes that it holds.
#pragma once

#include "shim/threads/thread.h"

namespace coshim::threads {

long sys_set_robust_list(Thread& self, const Call& call);
long sys_get_robust_list(Thread& self, const Call& call);

// Marks each as abandoned and wakes a waiter, as the kernel does when a thread ends.
void release_robust_futexes(Thread& thread, Worker& worker);

}  // namespace coshim::threads
