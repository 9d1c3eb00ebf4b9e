// The signals that wait for one thread.
#pragma once

#include "shim/threads/thread.h"

namespace coshim::threads {

void start_pending();

// These need the table's lock.

// Queues it, and interrupts the thread if it can take it now. Returns 0, or -EAGAIN past the limit.
long post_signal(Thread& target, const siginfo_t& info, bool is_routed, Loop* from);
// Takes the most urgent of these. False if none is pending.
bool take_signal(Thread& thread, SignalSet signals, siginfo_t& info, bool only_routed = false);
void discard_signals(Thread& thread, SignalSet signals);
void discard_everywhere(int signal);
bool is_pending_anywhere(int signal);

// These take it themselves.

// Moves signals that the kernel has sent to the calling kernel thread, such as SIGPIPE, to `self`.
void collect_from_kernel(Thread& self, SignalSet signals);
// The other way, for a call that must find them there. Returns those that it moved.
SignalSet lend_to_kernel(Thread& self, SignalSet signals);

// The signals that a signalfd may have been made for.
inline constinit std::atomic<SignalSet> signalfd_signals = 0;

inline bool has_signal_for_signalfd(const Thread& thread) {
  return thread.signals.pending.load(std::memory_order_relaxed) & signalfd_signals & kRoutedSignals &
         thread.signals.mask;
}

}  // namespace coshim::threads
