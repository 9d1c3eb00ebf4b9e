// Every system call of a thread's comes here, by the gate or by a trap.
#pragma once

#include "shim/threads/thread.h"

namespace coshim::threads {

// May return a restart code, or -kNeedsRegisters.
long dispatch(Thread& self, const Call& call);

}  // namespace coshim::threads
