// Where every way into the runtime meets.
#pragma once

#include "shim/io/task.h"
#include "shim/syscalls/table.h"

namespace coshim::io {

using Handler = long(Task& self, const Call& call);

#define HANDLED(name, arguments, blocking, traits, handler, threads) Handler handler;
#include "shim/syscalls/table.inc"

// Serves any call, parking where Linux would block. May return a restart code.
long dispatch(Task& self, const Call& call);

// As dispatch, for a task that has a kernel thread to itself and so simply blocks.
long dispatch_blocking(Task& self, const Call& call);

// As dispatch, for a task whose descriptor table is a copy, to which the records do not apply.
long sys_in_other_table(Task& self, const Call& call);

}  // namespace coshim::io
