// Reads that wait for more than one byte: those with a low-water mark, and peeks with MSG_WAITALL.
// The handlers leave them to the kernel, which here would block every connection.
#pragma once

#include <optional>

#include "shim/overlap/connection.h"

namespace coshim::overlap {

// Suspends until the kernel can make the call at once, and then returns nothing, as for any other call.
// If a timeout or a signal ends the wait, returns the call's result.
std::optional<long> wait_before_reading(Connection& self, const Call& call);

}  // namespace coshim::overlap
