// What the ways into the runtime need to know of poll, select and epoll_wait.
#pragma once

#include "shim/syscalls/call.h"

namespace coshim::io {

// Linux cuts select's first argument down to the size of the descriptor table, so programs get away with
// passing their limit on descriptors and one fd_set. The runtime's descriptors make the table larger. This
// cuts such an argument down to the program's own.
int select_limit(int given);

// For a wait, without its mask, that begins with a signal pending. Descriptors that are ready win. Any other
// call is interrupted at once.
long look_before_signal(const Call& call);

}  // namespace coshim::io
