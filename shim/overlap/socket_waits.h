// Calls that wait for something that epoll does not report: reads with a low-water mark or MSG_WAITALL,
// room in another process's queue, and the end of a lingering close.
// The handlers leave them to the kernel, which here would block every connection.
#pragma once

#include <optional>

#include "shim/overlap/connection.h"

namespace coshim::overlap {

// Suspends until the kernel can make the call at once, and then returns nothing, as for any other call.
// If a timeout or a signal ends the wait, returns the call's result. So does a MSG_WAITALL read.
std::optional<long> wait_before_reading(Connection& self, const Call& call);

// For a connect to a Unix socket whose backlog is full: the other process may itself be waiting for a
// suspended handler. Returns nothing for any other call.
std::optional<long> connect_when_room(Connection& self, const Call& call);

// A close that lingers only takes longer: it reports nothing, and the data is sent all the same.
bool lingers(int fd);
void stop_lingering(int fd);

}  // namespace coshim::overlap
