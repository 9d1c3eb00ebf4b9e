// libc's list of stdio streams, which exit flushes, and in which all connections' streams lie together.
#pragma once

#include <cstdio>

#include "shim/overlap/connection.h"

namespace coshim::overlap::streams {

void start(uintptr_t stack_end);

// Keeps stdio off the descriptors of every connection but `self`, which may be null. Those of `oldest`,
// which is suspended, are spared too, unless their buffers may be in its stack or scratch.
void detach_others(const Connection* self, const Connection* oldest = nullptr);
void detach_own(const Connection& self);
// Outside the runtime, since it may suspend the caller.
void flush_own(const Connection& self);

// Before glibc 2.37, dprintf links a stream on the stack into the list. It must be out of it while another
// connection has the stack. These go either side of a write; the first returns null if there is none.
FILE* unlink_from_stack();
void link_again(FILE& stream);

}  // namespace coshim::overlap::streams
