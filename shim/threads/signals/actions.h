// What the program wants done with each signal.
#pragma once

#include "shim/threads/thread.h"

namespace coshim::threads {

// As rt_sigaction has it.
struct Action {
  using Handler = void (*)(int, siginfo_t*, void*);
  static constexpr unsigned long kHasRestorer = 0x04000000;

  Handler handler = nullptr;
  unsigned long flags = 0;
  void (*restorer)() = nullptr;
  SignalSet mask = 0;

  bool is_default() const { return handler == nullptr; }
  bool is_ignore() const { return reinterpret_cast<uintptr_t>(handler) == 1; }
  bool has_handler() const { return !is_default() && !is_ignore(); }
};

enum class DefaultEffect { kIgnore, kStop, kTerminate, kDumpCore };
DefaultEffect default_effect(int signal);

// Learns the program's actions, and gives the kernel ours for kOwnedSignals.
void take_over_actions(const Action& ours);
// Give the kernel the program's action, or ours again.
void restore_program_action(int signal);
void restore_our_action(int signal);

// Has the kernel hold a handled signal for later routing, until restore_program_action.
void hold_instead_of_handling(int signal);

// Those that have, or have had, a handler.
inline constinit std::atomic<SignalSet> handled_signals = 0;

// Changes need the table's lock.
const Action& action_of(int signal);
void reset_action(int signal);
bool is_discarded(int signal);

// Lets the kernel apply the default action to a signal that it has pending.
void let_kernel_act(int signal);
// For a signal that is about to end the process.
void prepare_to_die_of(int signal);

long sys_rt_sigaction(Thread& self, const Call& call);

}  // namespace coshim::threads
