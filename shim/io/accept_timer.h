// accept has no MSG_DONTWAIT, and O_NONBLOCK would change the listener for pre-forked siblings too. One of
// them can take the client between our poll and our accept, so a timer's signal ends an accept that blocks.
// The timer runs on from one accept to the next, and stops when it finds the process doing something else.
#pragma once

#include <sys/socket.h>

#include "core/clock.h"
#include "shim/io/signals.h"

namespace coshim::io::accept_timer {

// glibc keeps it from programs, and uses it only once there are threads.
inline constexpr int kSignal = kKickSignal;

// Returns 0 or -errno.
long open();
void close();
// Returns what accept4 does, or -EINTR within about `patience`.
long accept(int listener, sockaddr_storage& peer, socklen_t& size, int flags, Nanoseconds patience);
// Before a call that a signal could interrupt.
void stop();

}  // namespace coshim::io::accept_timer
