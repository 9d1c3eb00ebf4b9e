// The way from a hook straight to the handlers. See threads/signals/cancellation.h.
#pragma once

#include "shim/threads/dispatch.h"
#include "shim/threads/signals/cancellation.h"
#include "shim/threads/signals/resume.h"

namespace coshim::threads {

// Returns a value, -errno, or -kRestartAlways if the call must be made through libc after all.
[[gnu::always_inline]] inline long take_shortcut(const Call& call) {
  auto* self = static_cast<Thread*>(arch::gate_caller());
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
