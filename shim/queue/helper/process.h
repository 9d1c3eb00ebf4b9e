// The helper is a small process beside the server, one for each listener that has stalled clients. Clients
// wait there, so they take none of a worker's descriptors, reach whichever worker is free, and outlive any of
// them.
#pragma once

#include "shim/queue/common/link.h"

namespace coshim::queue::helper {

// `rendezvous` listens on the helper's address. Signals must be blocked. Returns 0 or -errno.
long start_process(int listener, int rendezvous);

}  // namespace coshim::queue::helper
