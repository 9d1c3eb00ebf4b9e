// The one handler that the kernel knows of. It runs on the worker's signal stack with nothing blocked,
// so it can leave by a jump, and it touches no thread-local storage.
#include "shim/x86_64/trap.h"

#include "shim/threads/dispatch.h"
#include "shim/threads/fairness.h"
#include "shim/threads/monitor.h"
#include "shim/threads/signals/actions.h"
#include "shim/threads/signals/delivery.h"
#include "shim/threads/signals/pending.h"
#include "shim/threads/signals/routing.h"
#include "shim/threads/table.h"
#include "shim/x86_64/entry.h"
#include "shim/x86_64/machine.h"
#include "shim/x86_64/patch/patch.h"
#include "shim/x86_64/registers.h"

namespace coshim::threads {
namespace {

constexpr int kCodeSeccomp = 1;
constexpr int kCodeUserDispatch = 2;

greg_t address_of(const void* code) { return reinterpret_cast<greg_t>(code); }

bool is_call(const siginfo_t& info) { return info.si_signo == SIGSYS && info.si_code == kCodeUserDispatch; }

long serve_call(Thread& self, const Call& call) {
  if (std::exchange(self.has_result, false)) return self.result;
  ++status.trapped_calls;
  if (self.registers->cause().si_arch != machine::kAuditArchitecture) {
    const Call call32 = self.registers->call32();
    self.worker().begin_quiet_call();
    const long result = coshim_syscall32(&call32);
    self.worker().end_call();
    return result;
  }
  const bool is_signalled = call.number != SYS_rt_sigreturn && self.is_signalled(WaitReason::kNone);
  return is_signalled ? -kRestartAlways : dispatch(self, call);
}

[[noreturn]] void serve_trap(void* thread) {
  auto& self = *static_cast<Thread*>(thread);
  const siginfo_t& cause = self.registers->cause();
  if (!is_call(cause)) {
    if (cause.si_signo != kNudgeSignal) force_signal(self, cause);
    leave_trap(self, -1);
  }
  const Call call = self.registers->call();
  self.registers->set_result(serve_call(self, call));
  leave_trap(self, call.number == SYS_rt_sigreturn ? -1 : call.number);
}

// Returns only if there is no memory to save the registers in.
void enter_trap(Worker& worker, Thread& self, const ucontext_t& context, const siginfo_t& cause) {
  Registers* registers = std::exchange(worker.spare_registers, nullptr);
  if (!registers) registers = Registers::allocate();
  if (!registers) return;
  self.in_runtime = true;
  self.shortcut = Shortcut::kNone;  // The handler of a fault may never come back to it.
  registers->save(context, cause);
  self.registers = registers;
  coshim_run_on_stack(registers->stack_top(), serve_trap, &self);
}

void on_nudge(Worker& worker, ucontext_t& context, const siginfo_t& info) {
  if (info.si_code != SI_TKILL || info.si_pid != table.process_id()) return;
  worker.note_nudge_arrived();
  if (Errand* errand = worker.errand.exchange(nullptr)) errand->run(*errand);
  Thread* self = worker.current();
  if (!self || !(self->interrupted || worker.should_preempt)) return;
  greg_t* r = context.uc_mcontext.gregs;
  if (self->interrupted && r[REG_RIP] >= address_of(reinterpret_cast<void*>(coshim_stoppable_call)) &&
      r[REG_RIP] <= address_of(coshim_stoppable_syscall)) {
    const bool has_begun = r[REG_RIP] == address_of(coshim_stoppable_syscall) &&
                           r[REG_RCX] == address_of(coshim_stoppable_return);
    r[REG_RAX] = has_begun ? -kRestartIfAllowed : -kRestartAlways;
    r[REG_RIP] = address_of(coshim_stoppable_return);
  }
  if (self->in_runtime) return;
  // On the way in or out there is no telling whether the flags have been looked at.
  if (!machine::is_runtime_code(r[REG_RIP]) && !patch::in_stub(r[REG_RIP]))
    enter_trap(worker, *self, context, info);
  worker.wants_another_nudge = nudge_was_missed = true;
  monitor::poke();
}

// The vDSO falls back on a system call where the clock cannot be read from user space.
void make_runtime_call(ucontext_t& context) {
  greg_t* r = context.uc_mcontext.gregs;
  r[REG_RAX] = raw::call(r[REG_RAX], r[REG_RDI], r[REG_RSI], r[REG_RDX], r[REG_R10], r[REG_R8], r[REG_R9]);
  clock_reader = read_clock_by_call;
}

// It happens as the handler returns, so that the core file shows the program's own registers.
void die_of(const siginfo_t& info) {
  set_kernel_mask(kAllSignals);
  prepare_to_die_of(info.si_signo);
  give_to_kernel(info, false);
}

// On a kernel thread that the program cloned for itself.
void act_natively(int signal, siginfo_t* info, void* context) {
  const Action action = action_of(signal);
  if (action.has_handler()) return action.handler(signal, info, context);
  if (action.is_default() || info->si_code > 0) die_of(*info);
}

void on_signal(int signal, siginfo_t* info, void* raw_context) {
  auto& context = *static_cast<ucontext_t*>(raw_context);
  greg_t* r = context.uc_mcontext.gregs;
  const bool is_fault = signal != kNudgeSignal && info->si_code > 0;
  if (is_fault && r[REG_RIP] >= address_of(reinterpret_cast<void*>(coshim_user_copy)) &&
      r[REG_RIP] < address_of(coshim_user_copy_failed)) {
    r[REG_RIP] = address_of(coshim_user_copy_failed);
    return;
  }
  Worker* worker = Worker::owner_of(context.uc_stack);
  if (!worker) return act_natively(signal, info, raw_context);
  if (signal == kNudgeSignal) return on_nudge(*worker, context, *info);
  if (!is_fault) {
    hold_signal(*info);
    return monitor::poke();
  }
  Thread* self = worker->current();
  if (is_call(*info)) {
    if (!self || (self->in_runtime && !patch::in_stub(r[REG_RIP] - 1))) return make_runtime_call(context);
    enter_trap(*worker, *self, context, *info);
    // No error would be right for every call, so it is made again until another trap has ended.
    r[REG_RIP] -= Registers::kSyscallBytes;
    raw::call(SYS_sched_yield);
    return;
  }
  if (self && signal == SIGSYS && info->si_code == kCodeSeccomp &&
      r[REG_RIP] == address_of(coshim_stoppable_return)) {
    // The handler must see the program's registers, which it will on the way out of the call.
    const Guard guard(table.lock);
    if (action_of(signal).has_handler() && !(self->signals.mask & bit_of(signal))) {
      post_signal(*self, *info, false, worker);
      return;
    }
  }
  // A fault in the runtime is the thread's stack running out, which the program may want to report.
  if (self && !self->registers && action_of(signal).has_handler()) enter_trap(*worker, *self, context, *info);
  die_of(*info);
}

}  // namespace

void install_handlers() {
  take_over_actions({on_signal, SA_SIGINFO | SA_ONSTACK | SA_NODEFER | SA_RESTART | Action::kHasRestorer,
                     coshim_signal_restorer, 0});
}

void preempt(Thread& self) {
  self.worker().should_preempt = false;
  ++status.preemptions;
  self.give_way();
}

void leave_trap(Thread& self, long call_number) {
  do {
    if (self.worker().should_preempt) preempt(self);
    deliver_signals(self, std::exchange(call_number, -1));
  } while (!try_to_leave_runtime(self));
  // No nudge can stop the thread in this library's code, so it stays on this worker from here on.
  Worker& worker = self.worker();
  Registers* registers = std::exchange(self.registers, nullptr);
  if (Registers* surplus = std::exchange(worker.spare_registers, registers)) surplus->release();
  registers->load(kWorkerMask, worker.signal_stack());
}

}  // namespace coshim::threads
