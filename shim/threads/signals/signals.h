// What the files of this folder offer to each other and to the folders above.
#pragma once

#include <optional>

#include "shim/threads/scheduler/table.h"
#include "shim/threads/scheduler/thread.h"

namespace coshim::threads {

// actions.cpp

inline constexpr SignalSet kStopSignals =
    bit_of(SIGSTOP) | bit_of(SIGTSTP) | bit_of(SIGTTIN) | bit_of(SIGTTOU);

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

// pending.cpp

// These need the table's lock.

// Queues it, and interrupts the thread if it can take it now. Returns 0, or -EAGAIN past the limit.
long post_signal(Thread& target, const siginfo_t& info, bool is_routed, Loop* from);
void interrupt(Thread& target, Loop* from);
// Takes the most urgent of these. False if none is pending.
bool take_signal(Thread& thread, SignalSet signals, siginfo_t& info, bool only_routed = false);
void discard_signals(Thread& thread, SignalSet signals);
void discard_timer_signal(Thread& thread, int timer);
void discard_everywhere(int signal);
// Moves those of these that are pending for the calling kernel thread alone. False if there are none.
bool move_from_kernel_thread(Thread& target, SignalSet signals, Loop* from);
// Whether some thread has it pending and unblocked.
bool is_on_its_way(int signal);

// These take it themselves.

// Moves signals that are pending for the calling kernel thread, such as SIGPIPE, to `self`.
void collect_from_kernel(Thread& self, SignalSet signals);
// The other way, for a call that must find them there. Moves the first `most` of each number, and returns
// the numbers.
SignalSet lend_to_kernel(Thread& self, SignalSet signals, size_t most = SIZE_MAX);

// The signals that a signalfd may have been made for.
inline constinit std::atomic<SignalSet> signalfd_signals = 0;

inline bool has_signal_for_signalfd(const Thread& thread) {
  return thread.signals.pending.load(std::memory_order_relaxed) & signalfd_signals & kRoutedSignals &
         thread.signals.mask & ~thread.signals.lent;
}

// routing.cpp

void route_signals(Loop* from);
// Before the child can have ended. Takes no lock.
void note_child(pid_t child, pid_t forker);
inline constinit std::atomic<bool> has_timer_on_cpu_time = false;  // of the process
// False while no thread would take it.
bool is_watched(int signal);

// These six need the table's lock.

// Takes one that the thread has been called for and admits. False if they have all gone meanwhile.
bool fetch_signal(Thread& self, siginfo_t& info);
SignalSet signals_being_fetched();
// Takes a signal for sigtimedwait straight from the process's queue.
bool take_process_signal(SignalSet signals, siginfo_t& info);
// The thread that may be given this signal without its going through the kernel's queue, if any.
Thread* find_direct_taker(int signal);
void route_to(Thread& taker, const siginfo_t& info, Loop* from);
// For a thread that may have become able to take more signals.
void offer_to_take(Thread& thread);

// For a thread that has become willing to take these.
void look_for_signals(Thread& self, SignalSet signals);
SignalSet pending_for_process();

void set_mask(Thread& self, SignalSet mask);

// Keeps a signal for the process that the kernel cannot, as it is one of kOwnedSignals. The caller
// sees to the routing. Safe in a signal handler.
void hold_signal(const siginfo_t& info);
bool has_held_signals();

// Lives across an exec. The new program would die of kCarrierSignal, so nothing may be sending it.
class CarrierPause {
 public:
  CarrierPause();
  CarrierPause(const CarrierPause&) = delete;
  ~CarrierPause();
};

// delivery.cpp

// All of these need self.registers.

// Sets up a handler for each signal that can be delivered. `call_number` is that of the call whose
// result is in the registers, which may be a restart code, or -1.
void deliver_signals(Thread& self, long call_number);
// For a fault, which ends the process if it is blocked or ignored.
void force_signal(Thread& self, const siginfo_t& info);

// ordering.cpp

// Natively a signal for the process is handled before any call that the program can tell came later has
// returned, but the monitor takes a moment. These cover the calls that matter.

// After one that stops a timer or reaps a child. Returns `result`.
long then_route_signals(Thread& self, long result);
// After one by which a thread that is sure to get a signal may have heard from another process, or by which
// any thread may have made one of the process's own files send a signal.
void route_signals_after(Thread& self, const Call& call, long result, bool has_waited);

[[gnu::visibility("hidden")]] extern std::atomic<SignalSet> minded_by_main, minded_by_others;
// For each mask that a thread sets, and the main thread's first.
void note_mask(Thread& self, SignalSet mask);

// False if route_signals_after would do nothing.
[[gnu::always_inline]] inline bool may_route_signals_after(const Thread& self) {
  constexpr auto kRelaxed = std::memory_order_relaxed;
  const SignalSet handled = handled_signals.load(kRelaxed);
  if (handled == 0) return false;
  if (self.id == table.process_id() || process.signals_itself.load(kRelaxed)) return true;
  const SignalSet left = handled & kRoutedSignals & ~minded_by_main.load(kRelaxed);
  return left != 0 && (left & ~self.signals.mask.load(kRelaxed) &
                       (self.signals.minded | ~minded_by_others.load(kRelaxed)));
}

// The kernel sends SIGPIPE and SIGXFSZ to the kernel thread that wrote, even if some bytes got through.
void collect_signals_of_write(Thread& self, const Call& call, long result);

// calls.cpp

// For the calls that take a mask to wait with: takes it out of the call, and has `serve` do the rest.
long with_call_mask(Thread& self, const Call& call, long (*serve)(Thread&, const Call&));

// signalfd.cpp

// For a read or a poll, which `serve` makes unless the thread has signals that a signalfd should show.
long with_signals_for_signalfd(Thread& self, const Call& call, Handler* serve);

// terminal.cpp

// The signal that the call would raise in a background job, or 0.
int job_control_signal(const Call& call);
// Makes such a call, in the kernel.
long call_terminal(Thread& self, const Call& call, int signal);

// timers.cpp

// These need the table's lock.
void forward_timer_signal(siginfo_t info, Loop* from);
void note_timer_signal_taken(const siginfo_t& info);
bool has_thread_timers();
void pause_thread_timers(bool pauses);

// owners.cpp

// For the commands of fcntl that say who is signalled about a file, and how. Nothing, for any other.
std::optional<long> serve_owner_command(const Call& call);
// Before a call that may turn such signals on. The kernel aims them at the calling kernel thread unless the
// file has an owner, so this makes the call on one that lasts. Nothing, if the caller's does.
std::optional<long> start_file_signals(Thread& self, const Call& call);

// These need the table's lock.

// False if it is not from a file that a thread owns.
bool forward_file_signal(siginfo_t info, Loop* from);
bool may_be_for_owner(int signal);
// Gives the files the owners and signals that they have natively, or takes that back.
void pause_owners(bool pauses);
bool has_thread_owners();

}  // namespace coshim::threads
