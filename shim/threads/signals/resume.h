// Going back to the program. As when the kernel returns to user mode, this is where a thread is pre-empted
// and where signals are delivered.
#pragma once

#include "shim/threads/scheduler/worker.h"

namespace coshim::threads {

// A kick that finds a thread in the runtime does nothing, and relies on this look at the flags.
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

GateAnswer leave_gate_slowly(Thread& self, long result, long number);
// For a thread that has a result put by. If a trap is needed after all, the call is declined.
GateAnswer leave_gate_as_trap(Thread& self, long number);

// A call that needs every register, as fork does, is declined, and so comes again as a trap.
inline GateAnswer leave_gate(Thread& self, long result, long number) {
  if (result > -kRestartIfAllowed && try_to_leave_runtime(self)) [[likely]]
    return {result, 0};
  return leave_gate_slowly(self, result, number);
}

// For a call that came by a shortcut. Runs any handlers, and returns the program's result or -kRestartAlways.
long leave_by_libc(Thread& self, long result);

// Delivers signals and loads self.registers. `call_number` is as for deliver_signals.
[[noreturn]] void leave_trap(Thread& self, long call_number);

}  // namespace coshim::threads
