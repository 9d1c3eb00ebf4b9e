// The one handler that the kernel knows of. It runs on the worker's signal stack with nothing blocked,
// so it can leave by a jump, and it touches no thread-local storage.
#include <sys/prctl.h>

#include "shim/entry/entry.h"
#include "shim/threads/dispatch.h"
#include "shim/threads/futex/shared_mutex.h"
#include "shim/threads/scheduler/monitor.h"
#include "shim/threads/scheduler/table.h"
#include "shim/threads/signals/resume.h"
#include "shim/threads/signals/signals.h"

namespace coshim::threads {
namespace {

constexpr int kCodeSeccomp = 1;
constexpr int kCodeUserDispatch = 2;

bool is_call(const siginfo_t& info) { return info.si_signo == SIGSYS && info.si_code == kCodeUserDispatch; }

bool is_step(const siginfo_t& info) { return info.si_signo == SIGTRAP && info.si_code == TRAP_TRACE; }

long serve_call(Thread& self, const Call& call) {
  if (std::exchange(self.has_result, false)) return self.result;
  ++status.trapped_calls;
  if (self.registers->cause().si_arch != arch::kAuditArchitecture) {
    io::stop_deferring();
    self.worker().begin_quiet_call();
    const long result = self.registers->make_foreign_call();
    self.worker().end_call();
    return result;
  }
  const bool is_signalled = call.number != SYS_rt_sigreturn && self.is_signalled(WaitReason::kNone);
  return is_signalled ? -kRestartAlways : dispatch(self, call);
}

// Sends SIGSYS if the program's own Syscall User Dispatch wants the call.
bool divert_call(Thread& self) {
  const UserDispatch& setting = self.user_dispatch;
  const uintptr_t place = self.registers->instruction_pointer();
  char selector = SYSCALL_DISPATCH_FILTER_BLOCK;
  if (!setting.is_on || self.has_result || place - setting.start < setting.length ||
      self.registers->call().number == kSysIdForMutex ||
      (copy_in(selector, setting.selector) && selector == SYSCALL_DISPATCH_FILTER_ALLOW))
    return false;
  siginfo_t info = self.registers->cause();
  info.si_call_addr = reinterpret_cast<void*>(place);
  force_signal(self, info);
  return true;
}

[[noreturn]] void serve_trap(void* thread) {
  auto& self = *static_cast<Thread*>(thread);
  const siginfo_t& cause = self.registers->cause();
  if (!is_call(cause)) {
    // The trap flag would stay set through the gate, so from now on its calls come as traps.
    if (is_step(cause) && !self.changes_thread_pointer && arch::thread_pointer() == self.thread_pointer)
      arch::set_gate_caller(nullptr);
    if (cause.si_signo != kKickSignal) force_signal(self, cause);
    leave_trap(self, -1);
  }
  if (divert_call(self)) leave_trap(self, -1);
  const Call call = self.registers->call();
  self.registers->set_result(serve_call(self, call));
  if (call.number == SYS_pkey_alloc) self.registers->save_key_rights();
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

// A stand-in is sent when the queue is full, and so has usually lost its details.
bool is_kick(Worker& worker, const siginfo_t& info) {
  const bool is_ours = info.si_code == SI_TKILL && info.si_pid == table.process_id();
  if (info.si_signo != kKickStandIn) return info.si_signo == kKickSignal && is_ours;
  return (is_ours || (info.si_code == SI_USER && info.si_pid == 0)) && worker.awaits_stand_in.exchange(false);
}

void on_kick(Worker& worker, ucontext_t& context, siginfo_t info) {
  info.si_signo = kKickSignal;
  worker.note_kick_arrived();
  if (CrossCall* cross_call = worker.cross_call.exchange(nullptr)) cross_call->run(*cross_call);
  Thread* self = worker.current();
  if (!self || !(self->interrupted || worker.should_preempt)) return;
  if (self->interrupted) arch::stop_call(context);
  if (self->in_runtime) return;
  // On the way in or out there is no telling whether the flags have been looked at.
  const uintptr_t place = arch::instruction_pointer(context);
  if (!arch::is_runtime_code(place) && !arch::in_stub(place)) enter_trap(worker, *self, context, info);
  worker.wants_another_kick = process.kick_was_missed = true;
  monitor::wake();
}

// The vDSO falls back on a system call where the clock cannot be read from user space.
void make_runtime_call(ucontext_t& context) {
  arch::serve_trapped_call(context, [](const Call& call) {
    const auto& [a, b, c, d, e, f] = call.arguments;
    return raw::call(call.number, a, b, c, d, e, f);
  });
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

}  // namespace

void on_signal(int signal, siginfo_t* info, void* raw_context) {
  arch::ThreadState::stop_checking_alignment();
  auto& context = *static_cast<ucontext_t*>(raw_context);
  const bool is_fault = signal != kKickSignal && info->si_code > 0;
  if (arch::is_runtime_code(arch::instruction_pointer(context)) && arch::excuse_misalignment(context, *info))
    return;
  if (is_fault && arch::abandon_user_copy(context)) return;
  Worker* worker = Worker::owner_of(context.uc_stack);
  if (!worker) return act_natively(signal, info, raw_context);
  if (is_kick(*worker, *info)) return on_kick(*worker, context, *info);
  if (signal == kKickSignal) return;
  if (!is_fault) {
    hold_signal(*info);
    return monitor::wake();
  }
  Thread* self = worker->current();
  if ((!self || self->in_runtime) && arch::excuse_misalignment(context, *info)) return;
  // A thread that resumed in a stub would take the same step again.
  const uintptr_t place = arch::instruction_pointer(context);
  if (is_step(*info) && (arch::leads_to_stub(place) || arch::is_runtime_code(place))) return;
  if (is_call(*info)) {
    if (!self || (self->in_runtime && !arch::in_stub(arch::instruction_pointer(context) - 1)))
      return make_runtime_call(context);
    enter_trap(*worker, *self, context, *info);
    // No error would be right for every call, so it is made again until another trap has ended.
    arch::repeat_trapped_call(context);
    raw::call(SYS_sched_yield);
    return;
  }
  if (self && signal == SIGSYS && info->si_code == kCodeSeccomp && arch::is_after_stoppable_call(context)) {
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

}  // namespace coshim::threads
