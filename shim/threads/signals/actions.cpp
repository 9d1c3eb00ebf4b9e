// What the program wants done with each signal.
#include "shim/io/catch_up.h"
#include "shim/status/status.h"
#include "shim/threads/scheduler/table.h"
#include "shim/threads/signals/cancellation.h"
#include "shim/threads/signals/signals.h"

namespace coshim::threads {
namespace {

Action actions[kLastSignal + 1];
Action our_action;

void set_action(int signal, Action action) {
  action.mask &= kAllSignals;
  actions[signal] = action;
  if (action.has_handler() && signal != kKickSignal) handled_signals |= bit_of(signal);
  if (kOwnedSignals & bit_of(signal)) return;
  kernel_action(signal, &action, nullptr);
  kernel_action(signal, nullptr, &actions[signal]);  // It drops flags that it does not know.
}

// A signal that has been sent by now would natively have met the old action, so it must here too. The
// kernel keeps even one that is ignored, since kernel threads block it.
// False if the caller has one to handle first.
bool finish_deliveries(Thread& self, int signal) {
  const auto is_undelivered = [&] {
    const Guard guard(table.lock);
    return (signals_being_fetched() & bit_of(signal)) || is_on_its_way(signal);
  };
  route_signals(self.loop);
  if (!actions[signal].has_handler()) return true;
  // Bounded, since a thread may be in a call that no signal interrupts.
  for (const Deadline deadline = Deadline::after(100 * kMillisecond);
       is_undelivered() && deadline.remaining() != 0;) {
    if (self.signals.deliverable() != 0) return false;
    self.give_way();
  }
  return true;
}

}  // namespace

DefaultEffect default_effect(int signal) {
  constexpr SignalSet kIgnored = bit_of(SIGCHLD) | bit_of(SIGCONT) | bit_of(SIGURG) | bit_of(SIGWINCH);
  constexpr SignalSet kDumping =
      kFaultSignals | bit_of(SIGQUIT) | bit_of(SIGABRT) | bit_of(SIGXCPU) | bit_of(SIGXFSZ);
  if (kIgnored & bit_of(signal)) return DefaultEffect::kIgnore;
  if (kStopSignals & bit_of(signal)) return DefaultEffect::kStop;
  return kDumping & bit_of(signal) ? DefaultEffect::kDumpCore : DefaultEffect::kTerminate;
}

void take_over_actions(const Action& ours) {
  our_action = ours;
  for_each_signal(kAllSignals, [](int signal) {
    kernel_action(signal, kOwnedSignals & bit_of(signal) ? &our_action : nullptr, &actions[signal]);
    if (actions[signal].has_handler()) handled_signals |= bit_of(signal);
  });
}

void restore_program_action(int signal) { kernel_action(signal, &actions[signal], nullptr); }

void restore_our_action(int signal) { kernel_action(signal, &our_action, nullptr); }

void hold_instead_of_handling(int signal) {
  Action holding = our_action;
  holding.handler = [](int, siginfo_t* info, void*) { hold_signal(*info); };
  holding.flags |= actions[signal].flags & (SA_NOCLDSTOP | SA_NOCLDWAIT);
  kernel_action(signal, &holding, nullptr);
}

const Action& action_of(int signal) { return actions[signal]; }

void reset_action(int signal) {
  Action action = actions[signal];
  action.handler = nullptr;
  set_action(signal, action);
}

bool is_discarded(int signal) {
  const Action& action = actions[signal];
  return action.is_ignore() || (action.is_default() && default_effect(signal) == DefaultEffect::kIgnore);
}

void prepare_to_die_of(int signal) {
  io::push_all_held();
  write_stats();
  const Action default_action;
  kernel_action(signal, &default_action, nullptr);
}

void let_kernel_act(int signal) {
  if (default_effect(signal) != DefaultEffect::kStop) prepare_to_die_of(signal);
  set_kernel_mask(set_kernel_mask(kAllSignals & ~bit_of(signal)));
  // It has been stopped and continued, or is a namespace's init, which such signals do not end.
  if (kOwnedSignals & bit_of(signal)) restore_our_action(signal);
}

long sys_rt_sigaction(Thread& self, const Call& call) {
  const int signal = call.get<int>(0);
  if (signal == kCancelSignal && call.get<void*>(1)) close_shortcuts(self);
  if (!is_signal(signal) || !(kAllSignals & bit_of(signal)) || call.get<size_t>(3) != sizeof(SignalSet))
    return call.make();
  Action next;
  if (call.get<void*>(1) && !copy_in(next, call.get<void*>(1))) return -EFAULT;
  if (call.get<void*>(1) && next.handler != actions[signal].handler && !finish_deliveries(self, signal))
    return -kRestartAlways;
  Action previous;
  bool discards = false;
  {
    const Guard guard(table.lock);
    previous = actions[signal];
    if (call.get<void*>(1)) set_action(signal, next);
    discards = call.get<void*>(1) && is_discarded(signal);
    if (discards) discard_everywhere(signal);
  }
  if (discards) look_for_signals(self, bit_of(signal));
  return report(call.get<void*>(2), previous);
}

}  // namespace coshim::threads
