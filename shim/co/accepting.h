// accept has no MSG_DONTWAIT, and a loop that lost a connection to a sibling would block in it. So those
// that share a blocking listener take turns to look and accept: threads by a lock, processes by fcntl's.
#pragma once

#include "shim/io/call.h"
#include "shim/io/descriptor.h"

namespace coshim::co {

// Returns what the call does, or -kTryLater.
long accept_in_turn(const Call& call, io::Descriptor& listener);

// For a forked child.
void forget_acceptors();

// What poll says of a descriptor now.
int readiness_of(int fd, short events);

}  // namespace coshim::co
