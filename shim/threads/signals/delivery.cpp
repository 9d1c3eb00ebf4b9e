// Running the program's handlers. It is done as the kernel does it, by a frame on the program's stack
// and a change of registers, so a handler may block, jump out, unwind or edit its context.
#include "shim/threads/scheduler/table.h"
#include "shim/threads/scheduler/worker.h"
#include "shim/threads/signals/signals.h"

namespace coshim::threads {
namespace {

constexpr int kAutoDisarm = static_cast<int>(1U << 31);
constexpr size_t kSmallestAlternateStack = 2048;
constexpr stack_t kNoStack = {nullptr, SS_DISABLE, 0};

bool is_on_alternate_stack(const Thread& self) {
  const stack_t& stack = self.signals.alternate_stack;
  const uintptr_t offset = self.registers->stack_pointer() - reinterpret_cast<uintptr_t>(stack.ss_sp);
  return !(stack.ss_flags & kAutoDisarm) && offset > 0 && offset <= stack.ss_size;
}

stack_t describe_alternate_stack(const Thread& self) {
  stack_t stack = self.signals.alternate_stack;
  if (is_on_alternate_stack(self)) stack.ss_flags |= SS_ONSTACK;
  return stack;
}

long set_alternate_stack(Thread& self, const stack_t& stack) {
  if (is_on_alternate_stack(self)) return -EPERM;
  const int mode = stack.ss_flags & ~kAutoDisarm;
  if (mode != 0 && mode != SS_ONSTACK && mode != SS_DISABLE) return -EINVAL;
  if (mode != SS_DISABLE && stack.ss_size < kSmallestAlternateStack) return -ENOMEM;
  self.signals.alternate_stack =
      mode == SS_DISABLE ? kNoStack : stack_t{stack.ss_sp, stack.ss_flags & kAutoDisarm, stack.ss_size};
  return 0;
}

// The kernel ends the process just as the program's registers are back, so a core file shows those.
[[noreturn]] void die_in_place(Thread& self, const siginfo_t& info) {
  set_kernel_mask(kAllSignals);
  prepare_to_die_of(info.si_signo);
  give_to_kernel(info, false);
  const SignalSet mask = kAllSignals & ~bit_of(info.si_signo);
  // A namespace's init outlives the signal, and has to meet its fault again.
  if (table.process_id() == 1) self.registers->load(mask, self.worker().signal_stack());
  self.registers->load_as_saved(mask, self.worker().signal_stack());
}

siginfo_t bad_frame() {
  siginfo_t info{};
  info.si_signo = SIGSEGV;
  info.si_code = SI_KERNEL;
  return info;
}

void start_handler(Thread& self, const siginfo_t& info, const Action& action) {
  ThreadSignals& signals = self.signals;
  const stack_t stack = signals.alternate_stack;
  const bool is_on_it = is_on_alternate_stack(self);
  const bool enters_it = (action.flags & SA_ONSTACK) && stack.ss_size != 0 && !is_on_it;
  const auto bottom = reinterpret_cast<uintptr_t>(stack.ss_sp);
  const Registers::Handler handler = {.function = reinterpret_cast<uintptr_t>(action.handler),
                                      .restorer = reinterpret_cast<uintptr_t>(action.restorer),
                                      .stack_top = enters_it ? bottom + stack.ss_size : 0,
                                      .stack_limit = enters_it || is_on_it ? bottom : 0,
                                      .saved_mask = std::exchange(self.has_mask_to_restore, false)
                                                        ? signals.mask_to_restore
                                                        : signals.mask.load(),
                                      .saved_stack = stack};
  if (!self.registers->push_handler(handler, info)) {
    if (info.si_signo == SIGSEGV) die_in_place(self, bad_frame());
    return force_signal(self, bad_frame());
  }
  if (stack.ss_flags & kAutoDisarm) signals.alternate_stack = kNoStack;
  set_mask(self, signals.mask | action.mask | (action.flags & SA_NODEFER ? 0 : bit_of(info.si_signo)));
  ++status.signals_delivered;
}

// Needs the table's lock.
Action use_action(int signal) {
  const Action action = action_of(signal);
  if (action.has_handler() && (action.flags & SA_RESETHAND)) reset_action(signal);
  return action;
}

bool take_deliverable(Thread& self, siginfo_t& info, Action& action) {
  if (self.signals.deliverable() == 0) return false;
  const Guard guard(table.lock);
  // Among the process's there may be one of a file's, which is then the thread's.
  if (!take_signal(self, ~self.signals.mask, info) && !fetch_signal(self, info) &&
      !take_signal(self, ~self.signals.mask, info))
    return false;
  action = use_action(info.si_signo);
  return true;
}

void act_by_default(Thread& self, const siginfo_t& info) {
  const DefaultEffect effect = default_effect(info.si_signo);
  if (effect == DefaultEffect::kIgnore) return;
  if (effect == DefaultEffect::kDumpCore && table.process_id() != 1) die_in_place(self, info);
  if (kOwnedSignals & bit_of(info.si_signo)) return;
  const Guard guard(table.lock);
  give_to_kernel(info, false);
  let_kernel_act(info.si_signo);
}

}  // namespace

void deliver_signals(Thread& self, long call_number) {
  Registers& registers = *self.registers;
  const long result = call_number < 0 ? 0 : registers.result();
  bool is_cut_short = is_restart(result);
  self.interrupted = false;
  siginfo_t info;
  for (Action action; take_deliverable(self, info, action);) {
    if (!action.has_handler()) {
      if (action.is_default()) act_by_default(self, info);
      look_for_signals(self, bit_of(info.si_signo));
      continue;
    }
    const SignalSet bit = bit_of(info.si_signo);
    // A call with a mask of its own may be waiting for just this.
    const bool is_before_call = (self.signals.before_call.fetch_and(~bit) & bit) &&
                                !(self.has_mask_to_restore && (self.signals.mask_to_restore & bit));
    if (std::exchange(is_cut_short, false)) {
      const bool restarts = is_before_call || result == -kRestartAlways ||
                            (result == -kRestartIfAllowed && (action.flags & SA_RESTART));
      restarts ? registers.repeat_call(call_number) : registers.set_result(-EINTR);
    }
    start_handler(self, info, action);
  }
  if (is_cut_short) registers.repeat_call(call_number);
  if (std::exchange(self.has_mask_to_restore, false)) set_mask(self, self.signals.mask_to_restore);
}

void force_signal(Thread& self, const siginfo_t& info) {
  Action action;
  {
    const Guard guard(table.lock);
    action = use_action(info.si_signo);
  }
  if (!action.has_handler() || (self.signals.mask & bit_of(info.si_signo))) die_in_place(self, info);
  start_handler(self, info, action);
}

long sys_rt_sigreturn(Thread& self, const Call&) {
  if (!self.registers) return -kNeedsRegisters;
  SignalSet mask = 0;
  stack_t stack{};
  if (self.registers->pop_handler(mask, stack)) {
    set_alternate_stack(self, stack);
    set_mask(self, mask);
  } else {
    force_signal(self, bad_frame());
  }
  return self.registers->result();
}

long sys_sigaltstack(Thread& self, const Call& call) {
  if (!self.registers) return -kNeedsRegisters;
  const stack_t before = describe_alternate_stack(self);
  if (call.get<void*>(0)) {
    stack_t stack{};
    if (!copy_in(stack, call.get<void*>(0))) return -EFAULT;
    if (const long error = set_alternate_stack(self, stack)) return error;
  }
  return report(call.get<void*>(1), before);
}

}  // namespace coshim::threads
