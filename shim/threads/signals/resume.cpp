#include "shim/threads/signals/resume.h"

#include "shim/threads/signals/signals.h"

namespace coshim::threads {
namespace {

void preempt(Thread& self) {
  self.worker().should_preempt = false;
  ++status.preemptions;
  self.give_way();
}

}  // namespace

GateAnswer leave_gate_slowly(Thread& self, long result, long number) {
  for (;;) {
    if (result == -kNeedsRegisters) return {number, 1};
    if (self.worker().should_preempt) preempt(self);
    if (self.is_signalled(WaitReason::kNone) || is_restart(result)) {
      self.has_result = true;
      self.result = result;
      return {number, 1};
    }
    if (try_to_leave_runtime(self)) return {result, 0};
  }
}

void leave_trap(Thread& self, long call_number) {
  do {
    if (self.worker().should_preempt) preempt(self);
    deliver_signals(self, std::exchange(call_number, -1));
  } while (!try_to_leave_runtime(self));
  // No kick can stop the thread in this library's code, so it stays on this worker from here on.
  Worker& worker = self.worker();
  Registers* registers = std::exchange(self.registers, nullptr);
  if (Registers* surplus = std::exchange(worker.spare_registers, registers)) surplus->release();
  registers->load(kWorkerMask, worker.signal_stack());
}

// Handlers start from a trap, so one is borrowed: a call that does nothing is given this result.
long leave_by_libc(Thread& self, long result) {
  const auto [value, declined] = leave_gate_slowly(self, result, SYS_gettid);
  if (!declined) return value;
  self.interrupted = true;
  const int saved_errno = errno;
  long answer = arch::libc_syscall(SYS_gettid);
  if (answer == -1) answer = -std::exchange(errno, saved_errno);
  // If the borrowed call has been restarted, the program's must be.
  return is_restart(result) && answer > 0 ? -kRestartAlways : answer;
}

}  // namespace coshim::threads
