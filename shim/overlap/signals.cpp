#include "shim/overlap/signals.h"

#include <ucontext.h>

#include <algorithm>
#include <utility>

#include "shim/arch/arch.h"
#include "shim/io/signals.h"
#include "shim/overlap/processes.h"
#include "shim/overlap/server.h"

namespace coshim::overlap::signals {
namespace {

// These two are glibc's.
constexpr SignalSet kWrapped = kAllSignals & ~(bit_of(kCarrierSignal) | bit_of(kKickSignal));
constexpr SignalSet kCrashes = kFaultSignals | bit_of(SIGABRT);
constexpr SignalSet kHarmless = bit_of(SIGCHLD) | bit_of(SIGCONT) | bit_of(SIGURG) | bit_of(SIGWINCH) |
                                bit_of(SIGTSTP) | bit_of(SIGTTIN) | bit_of(SIGTTOU);

constinit Action program_actions[kLastSignal + 1];
stack_t program_stack;

void on_signal(int signal, siginfo_t* info, void* context);

Action action_of(int signal) {
  Action action;
  kernel_action(signal, nullptr, &action);
  return action;
}

void install(int signal, const Action& action) { kernel_action(signal, &action, nullptr); }

// A crashed connection keeps the stack that it was caught on, so each crash needs a new one.
void install_signal_stack() {
  constexpr int kAutoDisarm = static_cast<int>(1U << 31);  // SS_AUTODISARM
  const Stack stack = Stack::map(std::max<size_t>(program_stack.ss_size, 128 << 10));
  const stack_t ours = {stack.bottom, kAutoDisarm, stack.size()};
  if (stack) raw::call(SYS_sigaltstack, &ours, nullptr);
}

void wrap(int signal) {
  Action action = action_of(signal);
  const bool is_crash = kCrashes & bit_of(signal);
  // pid_namespaces(7): the first process of a container gets only the signals that it handles, and faults.
  const bool is_fatal =
      action.is_default() && (is_crash || (!(kHarmless & bit_of(signal)) && raw::call(SYS_getpid) != 1));
  // Without a proof, the program may recover from its faults. It cannot be suspended on another stack.
  const bool is_handled = action.has_handler() && (server->is_proved || (action.flags & SA_ONSTACK) ||
                                                   !(kFaultSignals & bit_of(signal)));
  if ((!is_fatal && !is_handled) || action.handler == on_signal) return;
  program_actions[signal] = action;
  if (is_fatal) action = {nullptr, Action::kHasRestorer | SA_RESTART, coshim_signal_restorer, 0};
  if (is_fatal || is_crash) action.flags |= SA_ONSTACK;
  action.handler = on_signal;
  action.flags = (action.flags | SA_SIGINFO) & ~SA_RESETHAND;
  install(signal, action);
}

void unwrap(int signal) {
  if (action_of(signal).handler == on_signal) install(signal, program_actions[signal]);
}

void hold(const siginfo_t& info, ucontext_t& context) {
  const SignalSet bit = bit_of(info.si_signo);
  raw::call(SYS_rt_sigprocmask, SIG_BLOCK, &bit, nullptr, sizeof bit);  // In case of SA_NODEFER.
  sigaddset(&context.uc_sigmask, info.si_signo);
  give_to_kernel(info, false);
  held |= bit;
  server->environment.poller().wake_up();  // The loop may be just about to sleep.
}

void interrupt_target(int signal, const Action& action) {
  enter_runtime();
  server->note_signal(signal);
  const bool is_synchronous = signal == SIGPIPE || signal == SIGXFSZ;
  Connection* const oldest = connections.front();
  // A handler's child ends while its parent runs, and natively the oldest connection would be over by then.
  const bool is_for_running = is_synchronous || (signal == SIGCHLD && oldest->id != 0);
  Connection& target = is_for_running ? *server->running : *oldest;
  if (!(target.wait_mask & bit_of(signal)) && (&target == oldest || target.id != 0)) {
    const auto effect = interruption_by(action);
    target.interruption = std::max(target.interruption, effect);
    if (&target != server->running) target.interrupt(&server->loop);
    server->was_interrupted |= effect == Interruption::kFails && !is_for_running;
  }
  leave_runtime();
}

// The signal comes again when this returns, with the same details and registers, to the program's own action.
void on_crash(const siginfo_t& info, ucontext_t& context, bool is_own) {
  if (is_own && server && !in_runtime && !is_in_handler() && !is_in_vfork_child()) {
    enter_runtime();
    install_signal_stack();
    server->drain_after_crash(arch::lowest_live_address(context));
    in_runtime = false;
    context.uc_stack = program_stack;
  }
  if (server && program_actions[info.si_signo].is_default() && !is_in_vfork_child())
    Server::reset_younger_on_close();
  set_kernel_mask(kAllSignals);
  unwrap(info.si_signo);
  // The first process of a container would discard a copy, but a fault happens again by itself.
  give_to_kernel(info, false);
}

void on_signal(int signal, siginfo_t* info, void* context) {
  const Action action = program_actions[signal];
  const bool is_fault = (kFaultSignals & bit_of(signal)) && info->si_code > 0;
  const bool may_be_crash = action.is_default() || (kCrashes & bit_of(signal));
  // The kernel raises SIGPIPE in the name of the writer's own process.
  const bool is_own = is_fault || (may_be_crash && info->si_pid == raw::call(SYS_getpid));
  if (in_runtime && !is_fault && (is_own || !action.is_default()))
    return hold(*info, *static_cast<ucontext_t*>(context));
  if (is_own || action.is_default()) return on_crash(*info, *static_cast<ucontext_t*>(context), is_own);
  if (action.flags & SA_RESETHAND) install(signal, {nullptr, action.flags, action.restorer, action.mask});
  const void* outer = std::exchange(handler_frame, __builtin_frame_address(0));
  if (server && !is_in_vfork_child()) interrupt_target(signal, action);
  action.handler(signal, info, context);
  handler_frame = outer;
}

}  // namespace

void wrap_handlers(SignalSet mask) {
  shared_mask = mask;
  raw::call(SYS_sigaltstack, nullptr, &program_stack);
  install_signal_stack();
  for_each_signal(kWrapped, wrap);
}

void unwrap_handlers() {
  for_each_signal(kWrapped, unwrap);
  if (program_stack.ss_flags != 0 || program_stack.ss_sp) raw::call(SYS_sigaltstack, &program_stack, nullptr);
}

long sys_rt_sigaction(const Call& call) {
  const int signal = call.get<int>(0);
  if (!is_signal(signal) || !(kWrapped & bit_of(signal))) return call.make();
  const SignalSet mask = set_kernel_mask(kAllSignals);
  unwrap(signal);
  const long result = call.make();
  wrap(signal);
  set_kernel_mask(mask);
  return result;
}

void let_through() {
  const SignalSet signals = held.exchange(0);
  raw::call(SYS_rt_sigprocmask, SIG_UNBLOCK, &signals, nullptr, sizeof signals);
}

SignalSet exchange_mask(SignalSet mask) {
  SignalSet before = set_kernel_mask(kAllSignals);
  before &= ~held.exchange(0);
  set_kernel_mask(mask);
  return before;
}

bool has_shared_mask() {
  SignalSet mask = 0;
  raw::call(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &mask, sizeof mask);
  return (mask & ~held) == shared_mask;
}

void share_mask() {
  shared_mask = exchange_mask(kAllSignals);
  set_kernel_mask(shared_mask);
}

bool has_interrupting_signal(SignalSet mask) {
  SignalSet pending = 0;
  raw::call(SYS_rt_sigpending, &pending, sizeof pending);
  bool interrupts = false;
  for_each_signal(pending & ~mask, [&](int signal) {
    interrupts |= interruption_by(action_of(signal)) == Interruption::kFails;
  });
  return interrupts;
}

}  // namespace coshim::overlap::signals
