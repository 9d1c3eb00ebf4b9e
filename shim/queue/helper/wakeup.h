// Workers sleep in the kernel, on the listener. So the helper wakes one by connecting to it, and that
// worker's accept swaps the connection for a ready client. This reaches any worker, even one that starts
// later, and any kind of wait. There is at most one such connection at a time.
#pragma once

#include "shim/queue/common/link.h"

namespace coshim::queue::helper::wakeup {

// Before the process leaves its directory, from which a Unix listener's path may start.
void remember_path(int listener);
// A service manager may have made it in another namespace.
bool is_in_own_network(int listener);
// Finds the way to the listener from one of its clients, and tries it. Returns 0 or -errno.
long prepare(int listener, int client);

// Makes the connection, unless there is one. Returns 0 or -errno.
long send();
// Whether a worker will find it in the listener's queue.
bool is_queued();
bool is_outstanding();
// True if it came from `peer`, which ends it.
bool claim(const Address& peer);
// Gives up on one that was refused, or that some other program has accepted. Returns 0 or -errno.
long check();
// Whether the socket no longer listens, as after a shutdown, or nobody who accepts there can take a client.
bool is_futile();
void forget();

}  // namespace coshim::queue::helper::wakeup
