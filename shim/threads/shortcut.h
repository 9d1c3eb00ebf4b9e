// The way from a hook straight to the handlers, past libc's wrapper and the gate.
//
// All that the wrapper adds is cancellation, and glibc installs a handler for signal 32 before its first
// pthread_cancel does anything. So shortcuts are open until then, and that sigaction waits for those in
// progress to end or to become cancellable. Invariant: no thread is kUncancellable with a request pending.
#pragma once

#include "shim/threads/dispatch.h"
#include "shim/x86_64/entry.h"
#include "shim/x86_64/machine.h"
#include "shim/x86_64/trap.h"

namespace coshim::threads {

inline constinit std::atomic<bool> shortcuts_are_open = false;

// As the runtime starts.
void open_shortcuts();
// For the first sigaction on glibc's cancellation signal.
void close_shortcuts(Thread& self);
// Before a thread in a shortcut waits where close_shortcuts cannot wake it, and after that has woken it.
void become_cancellable(Thread& self);
long end_shortcut_slowly(Thread& self, long result);

// Returns a value, -errno, or -kRestartAlways if the call must be made through libc after all.
[[gnu::always_inline]] inline long take_shortcut(const Call& call) {
  auto* self = static_cast<Thread*>(machine::gate_caller());
  if (!self || !shortcuts_are_open.load(std::memory_order_relaxed)) return -kRestartAlways;
  self->in_runtime.store(true, std::memory_order_relaxed);
  self->frame = nullptr;
  // Pairs with close_shortcuts, which clears the flag and then looks at the threads.
  self->shortcut = Shortcut::kUncancellable;
  if (!shortcuts_are_open || self->interrupted.load(std::memory_order_relaxed)) [[unlikely]]
    return end_shortcut_slowly(*self, -kRestartAlways);
  const long result = dispatch(*self, call);
  if (result > -kRestartIfAllowed &&
      self->shortcut.load(std::memory_order_relaxed) == Shortcut::kUncancellable) [[likely]] {
    self->shortcut.store(Shortcut::kNone, std::memory_order_relaxed);
    if (try_to_leave_runtime(*self)) [[likely]]
      return result;
  }
  return end_shortcut_slowly(*self, result);
}

}  // namespace coshim::threads
