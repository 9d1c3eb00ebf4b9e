// The new program inherits the kernel's idea of the mask, the ignored signals and the pending ones, so
// for the length of the call the kernel has the thread's.
#include "shim/threads/identity/identity.h"
#include "shim/threads/kernel_state/kernel_state.h"
#include "shim/threads/scheduler/pool.h"
#include "shim/threads/scheduler/worker.h"
#include "shim/threads/signals/signals.h"

namespace coshim::threads {
namespace {

COSHIM_PER_PROCESS std::atomic<uint32_t> is_paused = 0;

// While SIGSYS is ignored, a call that trapped on another kernel thread would end the process.
void pause_other_workers() {
  CrossCall pause = {[](CrossCall& self) {
    --self.outstanding;
    while (is_paused != 0) sleep_while(is_paused, 1);
  }};
  is_paused = 1;
  pool::run_on_workers(pause, [](const Worker& worker) { return worker.id() != raw::call(SYS_gettid); });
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

// The program's handlers must not run here, outside any coroutine. A successful exec resets them anyway.
SignalSet handled_and_unblocked(const Thread& self) {
  SignalSet handled = 0;
  for_each_signal(kRoutedSignals & ~self.signals.mask, [&](int signal) {
    if (action_of(signal).has_handler()) handled |= bit_of(signal);
  });
  return handled;
}

long replace_program(Thread& self, const Call& call) {
  const SignalSet ignored = ignored_but_owned();
  const SignalSet handled = handled_and_unblocked(self);
  const SignalSet lent = lend_to_kernel(self, self.signals.mask);
  if (ignored & bit_of(SIGSYS)) pause_other_workers();
  for_each_signal(ignored, restore_program_action);
  for_each_signal(handled, hold_instead_of_handling);
  const SignalSet kernel_mask = set_kernel_mask(self.signals.mask);
  const long result = arch::stoppable_call(&call, false, 0);
  set_kernel_mask(kernel_mask);
  for_each_signal(handled, restore_program_action);
  for_each_signal(ignored, restore_our_action);
  if (ignored & bit_of(SIGSYS)) resume_other_workers();
  if (lent != 0) collect_from_kernel(self, lent);
  return result;
}

long execute(Thread& self, const Call& call) {
  const CarrierPause pause;
  Worker& worker = self.worker();
  const auto replace = [&] { return replace_program(self, call); };
  worker.begin_quiet_call();
  const long result = worker.is_dedicated ? replace() : run_on_monitor(self, replace);
  worker.end_call();
  route_signals(self.loop);
  return result;
}

}  // namespace

long sys_execve(Thread& self, const Call& call) { return serve_program_path(self, call, execute); }

}  // namespace coshim::threads
