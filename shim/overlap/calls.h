// The system calls of a connection, whether they come through a hook or from inside libc.
#pragma once

#include "shim/arch/arch.h"
#include "shim/overlap/connection.h"

namespace coshim::overlap {

// Leads libc's own calls to the running connection. Returns why it cannot, or null. Call it from accept,
// with signals blocked.
const char* open_gate();

// Null leaves all calls to libc.
inline void route_calls_to(Connection* connection) {
  hooked_task = connection;
  arch::set_gate_caller(connection);
}

// Enters the runtime other than for a system call. Not for a vfork child.
void enter_from_program();

}  // namespace coshim::overlap
