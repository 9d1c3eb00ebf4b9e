#include "shim/overlap/signals.h"

#include <ucontext.h>

#include <cstring>
#include <utility>

#include "asm/x86_64/kernel_thread.h"
#include "shim/overlap/children.h"
#include "shim/overlap/processes.h"
#include "shim/overlap/server.h"
#include "shim/threads/signals/actions.h"

namespace coshim::overlap::signals {
namespace {

using threads::Action;
using threads::bit_of;
using threads::for_each_signal;
using threads::kAllSignals;
using threads::set_kernel_mask;

// A fault cannot be put off. The last two are glibc's.
constexpr SignalSet kWrapped = kAllSignals & ~(threads::kFaultSignals | bit_of(threads::kTimerCarrierSignal) |
                                               bit_of(threads::kNudgeSignal));

constinit Action program_actions[threads::kLastSignal + 1];
SignalSet starting_mask = 0;

void on_signal(int signal, siginfo_t* info, void* context);

Action kernel_action(int signal) {
  Action action;
  raw::call(SYS_rt_sigaction, signal, nullptr, &action, sizeof(SignalSet));
  return action;
}

void install(int signal, const Action& action) {
  raw::call(SYS_rt_sigaction, signal, &action, nullptr, sizeof(SignalSet));
}

void wrap(int signal) {
  Action action = kernel_action(signal);
  // pid_namespaces(7): the first process of a container gets only the signals that it handles.
  const bool is_fatal_pipe =
      signal == SIGPIPE && action.is_default() && server->has_gate && raw::call(SYS_getpid) != 1;
  if ((!action.has_handler() && !is_fatal_pipe) || action.handler == on_signal) return;
  program_actions[signal] = action;
  if (is_fatal_pipe) action = {nullptr, Action::kHasRestorer, coshim_signal_restorer, 0};
  action.handler = on_signal;
  action.flags = (action.flags | SA_SIGINFO) & ~SA_RESETHAND;
  install(signal, action);
}

void unwrap(int signal) {
  if (kernel_action(signal).handler == on_signal) install(signal, program_actions[signal]);
}

void hold(const siginfo_t& info, ucontext_t& context) {
  const SignalSet bit = bit_of(info.si_signo);
  raw::call(SYS_rt_sigprocmask, SIG_BLOCK, &bit, nullptr, sizeof bit);  // In case of SA_NODEFER.
  sigaddset(&context.uc_sigmask, info.si_signo);
  threads::give_to_kernel(info, false);
  held |= bit;
  server->environment.poller().kick();  // The loop may be just about to sleep.
}

Connection* target_of(const siginfo_t& info) {
  if (info.si_signo == SIGPIPE || info.si_signo == SIGXFSZ) return server->running;
  if (info.si_signo != SIGCHLD || info.si_code <= 0) return connections.front();
  Connection* parent = children::parent_of(info.si_pid);
  return parent || connections.front()->id != 0 ? parent : connections.front();
}

void interrupt_target(const siginfo_t& info, const Action& action) {
  enter_runtime();
  Connection* target = target_of(info);
  if (target &&
      (target == server->running || !((target->own_mask | target->wait_mask) & bit_of(info.si_signo)))) {
    const auto effect = action.flags & SA_RESTART ? Interruption::kRestarts : Interruption::kFails;
    target->interruption = std::max(target->interruption, effect);
    if (target != server->running) target->interrupt(&server->loop);
  }
  leave_runtime();
}

// The kernel raises it in the name of the writer's own process.
void on_fatal_pipe(const siginfo_t& info) {
  Connection* writer = server && !is_in_vfork_child() && !is_in_handler() ? server->running : nullptr;
  if (writer && writer != connections.front() && info.si_pid == raw::call(SYS_getpid)) {
    writer->has_fatal_signal = true;
  } else {
    die_of_broken_pipe();
  }
}

void on_signal(int signal, siginfo_t* info, void* context) {
  if (program_actions[signal].is_default()) return on_fatal_pipe(*info);
  if (in_runtime) return hold(*info, *static_cast<ucontext_t*>(context));
  const Action action = program_actions[signal];
  if (action.flags & SA_RESETHAND) install(signal, {nullptr, action.flags, action.restorer, action.mask});
  const void* outer = std::exchange(handler_frame, __builtin_frame_address(0));
  if (server && !is_in_vfork_child()) interrupt_target(*info, action);
  action.handler(signal, info, context);
  handler_frame = outer;
  if (server && !server->has_gate) wrap(signal);  // It may have installed itself again, unseen.
}

// Returns the mask that the program had. Signals that were held come again if the new one allows.
SignalSet exchange_mask(SignalSet mask) {
  SignalSet before = set_kernel_mask(kAllSignals);
  before &= ~held.exchange(0);
  set_kernel_mask(mask);
  return before;
}

}  // namespace

void wrap_handlers(SignalSet mask) {
  starting_mask = mask;
  for_each_signal(kWrapped, wrap);
}

void unwrap_handlers() { for_each_signal(kWrapped, unwrap); }

long sys_rt_sigaction(const Call& call) {
  const int signal = call.get<int>(0);
  if (!threads::is_signal(signal) || !(kWrapped & bit_of(signal))) return call.make();
  const SignalSet mask = set_kernel_mask(kAllSignals);
  unwrap(signal);
  const long result = call.make();
  wrap(signal);
  set_kernel_mask(mask);
  return result;
}

void die_of_broken_pipe() {
  install(SIGPIPE, {});
  raw::call(SYS_kill, raw::call(SYS_getpid), SIGPIPE);
}

void let_through() {
  const SignalSet signals = held.exchange(0);
  raw::call(SYS_rt_sigprocmask, SIG_UNBLOCK, &signals, nullptr, sizeof signals);
}

void load_mask(const Connection& connection) { exchange_mask(connection.own_mask); }

void save_mask(Connection& connection) {
  connection.own_mask = exchange_mask(starting_mask);
  connection.has_own_mask = connection.own_mask != starting_mask;
}

SignalSet shared_mask() { return starting_mask; }

bool has_interrupting_signal(SignalSet mask) {
  SignalSet pending = 0;
  raw::call(SYS_rt_sigpending, &pending, sizeof pending);
  bool interrupts = false;
  for_each_signal(pending & ~mask, [&](int signal) {
    const Action action = kernel_action(signal);
    interrupts |= action.has_handler() && !(action.flags & SA_RESTART);
  });
  return interrupts;
}

}  // namespace coshim::overlap::signals
