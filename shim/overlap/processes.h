// Children, which only a loop without a proof starts. A child goes on alone: its calls reach the kernel, and
// it keeps no other client's descriptors. Its parent is not suspended until it has waited for it, so no other
// handler's wait can take it.
#pragma once

#include "shim/overlap/connection.h"

namespace coshim::overlap {

// May return -kDeclined.
long sys_clone(Connection& self, const Call& call);
long sys_wait4(Connection& self, const Call& call);
bool has_children(Connection& self);

// A child of vfork or posix_spawn runs in the connection's memory until it calls exec, so its calls come
// here too. This is the parent's id from the vfork until the parent's next call, and otherwise 0.
inline constinit long vforking_parent = 0;
bool is_in_vfork_child();
// For each call while vforking_parent is set. False in the child.
bool settle_vfork(const Connection& self);

}  // namespace coshim::overlap
