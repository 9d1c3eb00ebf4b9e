// ptrace. The kernel obeys only the kernel thread that attached to a tracee or forked it.
#pragma once

#include "shim/threads/thread.h"

namespace coshim::threads {

long sys_ptrace(Thread& self, const Call& call);

}  // namespace coshim::threads
