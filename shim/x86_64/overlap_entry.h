// The ways into the overlap mode that depend on the processor.
#pragma once

#include <ucontext.h>

#include "asm/x86_64/accept.h"
#include "shim/overlap/connection.h"
#include "shim/x86_64/analysis/analysis.h"

namespace coshim::overlap {

// The registers and the stack. The call's arguments are left for the caller to fill in.
analysis::AcceptSite site_of(const AcceptCaller& caller);

// Leads libc's own calls to the running connection. Returns why it cannot, or null. Signals must be blocked.
const char* open_gate();
// Null leaves all calls to libc.
void route_calls_to(Connection* connection);

// Of the stack that a signal has interrupted.
char* lowest_live_address(const ucontext_t& context);

}  // namespace coshim::overlap
