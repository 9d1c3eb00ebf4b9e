// The new program inherits the kernel's idea of the mask, the ignored signals and the pending ones, so
// for the length of the call the kernel has the thread's.
#include "shim/threads/process/exec.h"

#include "shim/threads/monitor.h"
#include "shim/threads/signals/actions.h"
#include "shim/threads/signals/pending.h"
#include "shim/threads/table.h"
#include "shim/threads/worker.h"
#include "shim/x86_64/machine.h"

namespace coshim::threads {
namespace {

// Other threads still need SIGSYS, by which their calls trap.
SignalSet ignored_but_owned() {
  SignalSet ignored = 0;
  for_each_signal(kFaultSignals, [&](int signal) {
    if (action_of(signal).is_ignore() && (signal != SIGSYS || table.size() == 1)) ignored |= bit_of(signal);
  });
  return ignored;
}

// If a signal arrives in here, the kernel runs the program's handler directly, as it would natively.
long replace_program(Thread& self, const Call& call) {
  const SignalSet ignored = ignored_but_owned();
  const SignalSet lent = lend_to_kernel(self, self.signals.mask);
  machine::set_thread_pointer(self.thread_pointer);
  void* gate_caller = machine::gate_caller();
  machine::set_gate_caller(nullptr);
  for_each_signal(ignored, restore_program_action);
  const SignalSet kernel_mask = set_kernel_mask(self.signals.mask);
  const long result = machine::stoppable_call(&call, false, 0);
  set_kernel_mask(kernel_mask);
  for_each_signal(ignored, restore_our_action);
  machine::set_gate_caller(gate_caller);
  if (lent != 0) collect_from_kernel(self, lent);
  return result;
}

}  // namespace

long sys_execve(Thread& self, const Call& call) {
  Worker& worker = self.worker();
  worker.begin_quiet_call();
  long result = 0;
  if (worker.is_dedicated) {
    machine::trap_foreign_calls(false);
    result = replace_program(self, call);
    machine::trap_foreign_calls(true);
  } else {
    result = monitor::run([&] { return replace_program(self, call); });
  }
  worker.end_call();
  return result;
}

}  // namespace coshim::threads
