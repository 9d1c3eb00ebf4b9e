// The new program inherits the kernel's idea of the mask, the ignored signals and the pending ones, so
// for the length of the call the kernel has the thread's.
#include "shim/threads/process/exec.h"

#include "shim/threads/monitor.h"
#include "shim/threads/pool.h"
#include "shim/threads/signals/actions.h"
#include "shim/threads/signals/pending.h"
#include "shim/threads/worker.h"
#include "shim/x86_64/machine.h"

namespace coshim::threads {
namespace {

constinit std::atomic<uint32_t> is_paused = 0;

// While SIGSYS is ignored, a call that trapped on another kernel thread would end the process.
void pause_other_workers() {
  Errand pause = {[](Errand& self) {
    --self.outstanding;
    while (is_paused != 0) sleep_while(is_paused, 1);
  }};
  is_paused = 1;
  pool::send_errand(pause, [](const Worker& worker) { return worker.id() != raw::call(SYS_gettid); });
}

void resume_other_workers() {
  is_paused = 0;
  wake_sleepers(is_paused);
}

SignalSet ignored_but_owned() {
  SignalSet ignored = 0;
  for_each_signal(kFaultSignals, [&](int signal) {
    if (action_of(signal).is_ignore()) ignored |= bit_of(signal);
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
  if (ignored & bit_of(SIGSYS)) pause_other_workers();
  for_each_signal(ignored, restore_program_action);
  const SignalSet kernel_mask = set_kernel_mask(self.signals.mask);
  const long result = machine::stoppable_call(&call, false, 0);
  set_kernel_mask(kernel_mask);
  for_each_signal(ignored, restore_our_action);
  if (ignored & bit_of(SIGSYS)) resume_other_workers();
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
