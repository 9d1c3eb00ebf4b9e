// Signals that a thread must have met by the time that its call returns.
#pragma once

#include "shim/threads/thread.h"

namespace coshim::threads {

// Natively a signal for the process is handled before any call that the program can tell came later has
// returned, but the monitor takes a moment. These cover the calls that matter.

// After one that stops a timer or reaps a child. Returns `result`.
long then_route_signals(Thread& self, long result);
// After one by which the main thread, which gets most signals, may have heard from another process.
void let_signals_overtake(Thread& main, const Call& call, bool has_waited);

// The kernel sends SIGPIPE and SIGXFSZ to the kernel thread that wrote, even if some bytes got through.
void collect_signals_of_write(Thread& self, const Call& call, long result);

}  // namespace coshim::threads
