// Signals sent to the process. They stay in the kernel, where signalfd and exec can find them, until
// some thread will take one. A thread is given one of each number at a time, so the kernel's queue keeps
// their order, their limit and their merging.
//
// The monitor watches for all but those that nobody would take when it last looked. A thread that
// unblocks one of those routes it itself. No other change of a mask makes a system call.
#pragma once

#include "shim/threads/thread.h"

namespace coshim::threads {

void start_routing();

void route_signals(Loop* from);
// Takes a signal for sigtimedwait straight from the process's queue. Needs the table's lock.
bool take_process_signal(SignalSet signals, siginfo_t& info);
// For a thread that has become willing to take these.
void look_for_signals(Thread& self, SignalSet signals);
SignalSet pending_for_process();

void set_mask(Thread& self, SignalSet mask);

// Keeps a signal for the process that the kernel cannot, as it is one of kOwnedSignals. The caller
// sees to the routing. Safe in a signal handler.
void hold_signal(const siginfo_t& info);
bool has_held_signals();

}  // namespace coshim::threads
