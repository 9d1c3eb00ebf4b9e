// clone and its relatives: new threads, new processes, and the rare things in between.
#pragma once

#include "shim/threads/thread.h"

namespace coshim::threads {

// clone, clone3, fork and vfork.
long sys_clone(Thread& self, const Call& call);

}  // namespace coshim::threads
