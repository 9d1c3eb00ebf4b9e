// Signals stay the kernel's, but each of the program's handlers is wrapped, for two reasons.
//
// A handler may call libc, exit or jump, so it must not run inside the runtime. A signal that arrives
// there is blocked and sent again, and is let through when a connection returns to the program.
//
// And a signal interrupts the call that Linux would be blocked in: the oldest connection's, or accept if
// there is none.
//
// Fatal signals are caught as well: after a crash the other connections finish first, and otherwise they are
// reset.
#pragma once

#include <atomic>

#include "shim/overlap/connection.h"

namespace coshim::overlap::signals {

// Connections are suspended only with this mask.
inline constinit SignalSet shared_mask = 0;
inline constinit std::atomic<bool> in_runtime = false;
inline constinit std::atomic<SignalSet> held = 0;
// The frame of the innermost wrapper that has not returned.
inline constinit const void* handler_frame = nullptr;

// Both need signals blocked. `mask` is the one that connections start with.
void wrap_handlers(SignalSet mask);
void unwrap_handlers();
long sys_rt_sigaction(const Call& call);

void let_through();

inline void enter_runtime() {
  in_runtime.store(true, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
}

inline void leave_runtime() {
  std::atomic_signal_fence(std::memory_order_seq_cst);
  in_runtime.store(false, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (held.load(std::memory_order_relaxed) != 0) [[unlikely]]
    let_through();
}

// A caller above the wrapper's frame has jumped out of the handler.
[[gnu::always_inline]] inline bool is_in_handler() {
  if (handler_frame && __builtin_frame_address(0) > handler_frame) [[unlikely]]
    handler_frame = nullptr;
  return handler_frame != nullptr;
}

// Returns the mask that the program had. Signals that were held come again if the new one allows.
SignalSet exchange_mask(SignalSet mask);
bool has_shared_mask();
// Makes the running connection's mask everybody's.
void share_mask();

// Whether unblocking down to `mask` will run a handler that makes a blocked call fail.
bool has_interrupting_signal(SignalSet mask);

}  // namespace coshim::overlap::signals
