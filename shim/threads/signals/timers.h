// POSIX timers that signal one thread, as glibc's SIGEV_THREAD does. The kernel does not know that
// thread, so it sends kTimerCarrierSignal to the process, and the signal is rebuilt on arrival.
#pragma once

#include "shim/threads/thread.h"

namespace coshim::threads {

void start_timers();
long sys_timer_create(Thread& self, const Call& call);
long sys_timer_delete(Thread& self, const Call& call);

// Needs the table's lock.
void forward_timer_signal(siginfo_t info, Loop* from);

}  // namespace coshim::threads
