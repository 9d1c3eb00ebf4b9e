// accept has no MSG_DONTWAIT, so it is made once the listener looks ready. Another process may take the
// client in between, and the call then blocks. A task that can block alone just does, and its loop is handed
// off. One that cannot calls accept_under_lock.
#pragma once

#include "shim/io/descriptor.h"
#include "shim/syscalls/call.h"

namespace coshim::io {

// Those that share a blocking listener take turns to look and accept: threads by a lock, processes by
// fcntl's. Returns what the call does, or -kTryLater.
long accept_under_lock(const Call& call, Descriptor& listener);

// Records a descriptor that accept has returned. `flags` are accept4's.
void register_client(Descriptor& listener, int fd, int flags);

}  // namespace coshim::io
