#include "shim/threads/signals/resume.h"

#include "shim/threads/signals/signals.h"

namespace coshim::threads {
namespace {

void preempt(Thread& self) {
  self.worker().should_preempt = false;
  ++status.preemptions;
  self.preempt();
}

// False if it must stay, with the result put by, to take a signal or to make the call again.
bool leave_with(Thread& self, long result) {
  do {
    if (self.worker().should_preempt) preempt(self);
    if (self.is_signalled(WaitReason::kNone) || is_restart(result)) {
      self.has_result = true;
      self.result = result;
      return false;
    }
  } while (!try_to_leave_runtime(self));
  return true;
}

[[noreturn]] void give_result(void* thread) {
  auto& self = *static_cast<Thread*>(thread);
  const long number = self.registers->call().number;
  self.has_result = false;
  self.registers->set_result(self.result);
  leave_trap(self, number);
}

}  // namespace

GateAnswer leave_gate_slowly(Thread& self, long result, long number) {
  if (result == -kNeedsRegisters) return {number, 1};
  return leave_with(self, result) ? GateAnswer{result, 0} : leave_gate_as_trap(self, number);
}

GateAnswer leave_gate_as_trap(Thread& self, long number) {
  Worker& worker = self.worker();
  if (worker.has_own_state || !worker.spare_registers || !worker.spare_registers->save(*self.frame))
    return {number, 1};
  self.registers = std::exchange(worker.spare_registers, nullptr);
  self.registers->set_result(number);
  coshim_run_on_stack(self.registers->stack_top(), give_result, &self);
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
  if (!worker.has_own_state) registers->try_to_resume();
  registers->load(kWorkerMask, worker.signal_stack());
}

// Handlers start from a trap, so one is borrowed: a call that does nothing is given this result.
long leave_by_libc(Thread& self, long result) {
  if (leave_with(self, result)) return result;
  self.interrupted = true;
  const int saved_errno = errno;
  long answer = arch::libc_syscall(SYS_gettid);
  if (answer == -1) answer = -std::exchange(errno, saved_errno);
  // If the borrowed call has been restarted, the program's must be.
  return is_restart(result) && answer > 0 ? -kRestartAlways : answer;
}

}  // namespace coshim::threads
