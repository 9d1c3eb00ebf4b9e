// Asks what the program would do with a client that is not ready: it may greet it, or answer half a request.
//
// A forked copy is given a stand-in with the same bytes, and runs until it would wait for the client, write
// to it or close it. Every system call of the copy traps. Those that only look are made, output is thrown
// away, and anything else ends the run, so it has no effect. If the copy waits, Linux too could leave the
// client unanswered for that long.
#pragma once

#include "shim/queue/common/link.h"

namespace coshim::queue::dry_run {

// Also returns in the copy, which must go straight on to `serve`. Signals must be blocked.
Forecast forecast(int listener, int client, const Address& peer);

inline bool is_child() { return kernel::SignalBlock::is_for_good; }

// The copy does not sleep or wait. Its clocks must show this much more instead.
inline constinit Nanoseconds time_skipped = 0;

// For every call in the copy, from the accept or the poll in which it was forked.
long serve(const Call& call);

}  // namespace coshim::queue::dry_run
