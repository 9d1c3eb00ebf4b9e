// Child processes. Natively a handler's children are gone, or nobody's, before the next handler starts.
// So a wait sees the caller's own children and those of connections that have ended, and no others.
#pragma once

#include "shim/overlap/connection.h"

namespace coshim::overlap::children {

void note_started(Connection& parent, int pid);
// Null unless a live connection started it.
Connection* parent_of(int pid);
// For a connection that has ended.
void release(const Connection& parent);

// `self` is null in a signal handler, which has no children of its own and is never suspended.
long sys_wait4(Connection* self, const Call& call);
// Suspends until the child that a waitid names has ended, so that the call itself will not block.
long prepare_waitid(Connection& self, const Call& call);

}  // namespace coshim::overlap::children
