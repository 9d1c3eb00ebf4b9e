// Where every way into the runtime meets.
#pragma once

#include "shim/io/task.h"

namespace coshim::io {

// Serves any call, parking where Linux would block. May return a restart code.
long dispatch(Task& self, const Call& call);

// As dispatch, for a task that has a kernel thread to itself and so simply blocks.
long dispatch_blocking(Task& self, const Call& call);

}  // namespace coshim::io
