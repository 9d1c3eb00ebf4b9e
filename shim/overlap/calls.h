// The system calls of a connection, whether they come through a hook or from inside libc.
#pragma once

#include "shim/overlap/connection.h"

namespace coshim::overlap {

// May return -kDeclined.
long serve_from_libc(Connection& self, const Call& call);

// Notes how many of libc's frames lie beneath the accept loop. Call it from accept.
void count_libc_frames_at_accept();

// Enters the runtime other than for a system call. Not for a vfork child.
void enter_from_program();

}  // namespace coshim::overlap
