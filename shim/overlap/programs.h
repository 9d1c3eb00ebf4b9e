// A script that a server runs may update a file without a lock, since natively no two run at once. So only
// the oldest connection may run programs that the analysis does not know. Any other order could leave it
// waiting for a younger client, which Linux never would.
//
// A script may also rewrite a file that handlers read. Then the others stand still until the connection
// ends, and go on with copies of the files that they had open or mapped.
#pragma once

#include "shim/overlap/connection.h"

namespace coshim::overlap::programs {

// Before a handler starts a process. May suspend it.
void take_turn(Connection& self);

// These keep track of the files that handlers map.
long sys_mmap(Connection& self, const Call& call);
void note_unmapped(Connection& self, uintptr_t begin, size_t size);
// For a connection that has ended.
void release(Connection& connection);

}  // namespace coshim::overlap::programs
