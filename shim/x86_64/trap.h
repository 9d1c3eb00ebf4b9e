// The way out of the runtime, which the gate and traps share.
#pragma once

#include "shim/threads/worker.h"

namespace coshim::threads {

// A nudge that finds a thread in the runtime does nothing, and relies on this look at the flags.
inline bool try_to_leave_runtime(Thread& self) {
  const Worker& worker = self.worker();
  self.in_runtime.store(false, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (!self.interrupted.load(std::memory_order_relaxed) &&
      !worker.should_preempt.load(std::memory_order_relaxed)) [[likely]] {
    return true;
  }
  self.in_runtime.store(true, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  return false;
}

// For a thread whose worker has should_preempt set.
void preempt(Thread& self);

// Delivers signals and loads self.registers. `call_number` is as for deliver_signals.
[[noreturn]] void leave_trap(Thread& self, long call_number);

}  // namespace coshim::threads
