// A script that a server runs may update a file without a lock, since natively no two run at once. So
// handlers take turns at running programs that the analysis does not know. A turn lasts until the
// connection ends: a later command may rest on the answer of an earlier one.
#pragma once

#include "shim/overlap/connection.h"

namespace coshim::overlap::programs {

// Before a handler starts a process. May suspend it.
void take_turn(Connection& self);
// For a connection that has ended.
void release(const Connection& connection);

}  // namespace coshim::overlap::programs
