// execve and execveat.
#pragma once

#include "shim/threads/thread.h"

namespace coshim::threads {

long sys_execve(Thread& self, const Call& call);

}  // namespace coshim::threads
