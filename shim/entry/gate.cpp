#include "shim/entry/entry.h"
#include "shim/threads/dispatch.h"
#include "shim/threads/signals/resume.h"

namespace coshim::threads {

GateAnswer serve_gate(void* caller, GateFrame* frame) {
  auto& self = *static_cast<Thread*>(caller);
  self.in_runtime.store(true, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  self.frame = frame;
  const Call& call = arch::call_in(*frame);
  // A signal that came while the thread was on its way in is delivered first.
  if (self.interrupted.load(std::memory_order_relaxed)) [[unlikely]] {
    if (self.has_result) return leave_gate_as_trap(self, call.number);
    if (self.is_signalled(WaitReason::kNone)) return leave_gate(self, -kRestartAlways, call.number);
  }
  return leave_gate(self, dispatch(self, call), call.number);
}

}  // namespace coshim::threads
