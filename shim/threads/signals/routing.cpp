// Signals sent to the process. They stay in the kernel, where signalfd and exec can find them, until
// a thread is about to handle one. Routing only calls a thread for it, one for each number at a time, and
// that thread fetches it. So the kernel's queue keeps their order, their limit, their merging and their
// timers.
//
// Rejected: taking it for the thread, which may then block it. A signal that is put back goes last, and is no
// longer its timer's. That is left for those whose details decide who gets them.
//
// The monitor watches for all but those that nobody would take when it last looked. A thread that
// unblocks one of those routes it itself. No other change of a mask makes a system call.
#include "shim/threads/scheduler/monitor.h"
#include "shim/threads/scheduler/pool.h"
#include "shim/threads/scheduler/table.h"
#include "shim/threads/signals/signals.h"

namespace coshim::threads {
namespace {

constexpr SignalSet kCpuTimeSignals = bit_of(SIGPROF) | bit_of(SIGVTALRM) | bit_of(SIGXCPU);

COSHIM_PER_PROCESS std::atomic<SignalSet> unwatched = 0;
COSHIM_PER_PROCESS SignalSet being_fetched = 0;
COSHIM_PER_PROCESS std::atomic<bool> has_other_forker = false;  // than the main thread
COSHIM_PER_PROCESS pid_t last_taker = 0;
COSHIM_PER_PROCESS Nanoseconds cpu_signal_at = 0;
COSHIM_PER_PROCESS unsigned carrier_pauses = 0;

// A child's id above its forking thread's. The entry of a child whose id collides is lost, and with it only a
// preference.
constinit std::atomic<uint64_t> forkers[1024] = {};

// One signal of each number that comes before those in the kernel's queue.
COSHIM_PER_PROCESS std::atomic<SignalSet> claimed = 0;
COSHIM_PER_PROCESS std::atomic<SignalSet> held = 0;
siginfo_t held_info[kLastSignal + 1];

SignalSet pending_in_kernel() {
  SignalSet pending = 0;
  raw::call(SYS_rt_sigpending, &pending, sizeof pending);
  return pending & kRoutedSignals;
}

SignalSet takeable_by(const Thread& thread) {
  const ThreadSignals& signals = thread.signals;
  return (~signals.mask | signals.awaited) & ~signals.routed & kAllSignals;
}

// Cleared before the mask is read: a thread that unblocks a signal meanwhile either shows here or sees that.
SignalSet renew_offer(Thread& thread) {
  const SignalSet before = thread.signals.offered.exchange(0);
  return thread.signals.offered = before & takeable_by(thread);
}

// Like the kernel, it prefers the main thread.
Thread* find_taker(SignalSet bit) {
  const auto takes = [bit](const Thread& thread) { return takeable_by(thread) & bit; };
  for (Thread* thread : {table.main(), table.find(last_taker)}) {
    if (thread && takes(*thread)) return thread;
  }
  Thread* thread =
      table.find_marked(ThreadTable::kWillTake, bit, renew_offer, [](const Thread&) { return true; });
  if (thread) last_taker = thread->id;
  return thread;
}

// The kernel prefers the thread that forked the child.
Thread* find_forker(const siginfo_t& info) {
  const uint64_t entry = forkers[static_cast<unsigned>(info.si_pid) % std::size(forkers)];
  const bool is_known =
      info.si_signo == SIGCHLD && info.si_code > 0 && static_cast<pid_t>(entry >> 32) == info.si_pid;
  Thread* thread = is_known ? table.find(static_cast<pid_t>(entry)) : nullptr;
  return thread && (takeable_by(*thread) & bit_of(SIGCHLD)) ? thread : nullptr;
}

// The kernel gives a signal for CPU time to the thread that is using it. By now that one may have begun to
// wait.
Thread* find_cpu_user(const siginfo_t& info) {
  // One that has only handled the last such signal has used none, and its wait must not begin again and
  // again.
  constexpr Nanoseconds kHandling = kMillisecond;
  const SignalSet bit = bit_of(info.si_signo) & kCpuTimeSignals;
  if (!bit || (info.si_code != SI_KERNEL && (info.si_code != SI_TIMER || !has_timer_on_cpu_time)))
    return nullptr;
  // If it has yet to handle the last one, the two merge.
  const auto admits = [bit](const Thread& thread) { return !(thread.signals.mask & bit); };
  Thread* running = nullptr;
  Thread* latest = nullptr;
  pool::for_each_worker([&](const Worker& worker) {
    Thread* thread = table.find(worker.current_id());
    if (!thread || worker.may_be_asleep()) return;
    // Not the same one twice, if there is a choice.
    if (worker.current() && admits(*thread) && (!running || running->id == last_taker)) running = thread;
    if (!latest || thread->last_ran() > latest->last_ran()) latest = thread;
  });
  Thread* user = running ? running : latest;
  if (!user || !admits(*user)) return nullptr;
  if (running || user->last_ran() > cpu_signal_at + kHandling) user->signals.before_call |= bit;
  last_taker = user->id;
  cpu_signal_at = now();
  return user;
}

void put_back(const siginfo_t& info) {
  const SignalSet bit = bit_of(info.si_signo);
  // A real-time signal is held to keep its place; the kernel would put it last.
  const bool keeps_place = info.si_signo >= kFirstRealTimeSignal && !(bit & signalfd_signals);
  // A seccomp filter may refuse the call. The id is the caller's for the reason that give_to_kernel has.
  if ((bit & kOwnedSignals) || (keeps_place && !(bit & claimed)) ||
      raw::call(SYS_rt_sigqueueinfo, raw::call(SYS_gettid), info.si_signo, &info) != 0)
    hold_signal(info);
}

// Whether the signal can wait in the kernel until the thread fetches it.
bool can_be_fetched(const Thread& taker, int signal) {
  const SignalSet bit = bit_of(signal);
  if (!(bit & kRoutedSignals & ~taker.signals.awaited) || may_be_for_owner(signal)) return false;
  if (!action_of(signal).has_handler()) return bit & taker.signals.admitted_by_poll;
  return !(bit & kCpuTimeSignals) && (signal != SIGCHLD || !has_other_forker);
}

void call_off(Thread& thread, SignalSet signals) {
  being_fetched &= ~(thread.signals.called_for.fetch_and(~signals) & signals);
}

// False if the thread has just blocked it. One that does so later sees the call, in set_mask.
bool call_for(Thread& taker, SignalSet bit, Loop* from) {
  being_fetched |= bit;
  taker.signals.called_for |= bit;
  if (taker.signals.mask & bit) {
    call_off(taker, bit);
    return false;
  }
  interrupt(taker, from);
  return true;
}

// False when there is no more to do for this number.
bool route_one(int signal, siginfo_t& info, Loop* from) {
  const SignalSet bit = bit_of(signal);
  if (signal == kCarrierSignal) {
    if (!take_from_kernel(bit, info)) return false;
    if (!forward_file_signal(info, from)) forward_timer_signal(info, from);
    return true;
  }
  // Set before the search: a thread that unblocks it meanwhile either is found or sees this.
  unwatched |= bit;
  if ((bit & being_fetched) && !may_be_for_owner(signal)) return false;
  Thread* taker = find_taker(bit);
  if (!taker && !may_be_for_owner(signal)) return false;
  if (taker && can_be_fetched(*taker, signal)) {
    // No other kernel thread could fetch one that was sent to this one. The monitor has the main thread's id.
    Thread* addressee = !from && table.main() ? table.main() : taker;
    if (!move_from_kernel_thread(*addressee, bit, from)) return !call_for(*taker, bit, from);
    unwatched &= ~bit;
    return (held | pending_in_kernel()) & bit;
  }
  // Its poll may have ended since it was found, and another begun. That one waits for the lock in set_mask.
  if (taker && (!(takeable_by(*taker) & bit) || can_be_fetched(*taker, signal))) return true;
  const bool is_taken = take_process_signal(bit, info);
  if (is_taken && !taker) {
    put_back(info);
    return false;
  }
  unwatched &= ~bit;
  if (!is_taken) return false;
  if (Thread* forker = find_forker(info)) taker = forker;
  if (Thread* user = action_of(signal).has_handler() ? find_cpu_user(info) : nullptr) taker = user;
  // Ending or stopping the process must not wait for a thread's turn.
  if (action_of(signal).is_default() && !is_discarded(signal) &&
      (bit & kRoutedSignals & ~taker->signals.awaited)) {
    give_to_kernel(info, false);
    let_kernel_act(signal);
    return true;
  }
  route_to(*taker, info, from);
  return (held | pending_in_kernel()) & bit;
}

// Taking a timer's signal starts the timer again, so there may be no end to those. The monitor gets the rest.
void route_number(int signal, Loop* from) {
  constexpr int kMostOfTimers = 16;
  siginfo_t info{};
  for (int count = 0; count < kMostOfTimers && route_one(signal, info, from);)
    count += info.si_code == SI_TIMER;
}

void route_locked(SignalSet wanted_again, Loop* from) {
  const SignalSet before = unwatched.fetch_and(~wanted_again);
  for_each_signal((pending_in_kernel() | held) & ~unwatched, [&](int signal) { route_number(signal, from); });
  if (unwatched != before) monitor::watch_signals(kRoutedSignals & ~unwatched);
}

void give_back(Thread& self, SignalSet signals) {
  const Guard guard(table.lock);
  signals &= self.signals.routed | self.signals.called_for;
  call_off(self, signals);
  for (siginfo_t info; take_signal(self, signals, info, true);) put_back(info);
  route_locked(signals, self.loop);
}

}  // namespace

void route_signals(Loop* from) {
  const Guard guard(table.lock);
  route_locked(0, from);
}

void note_child(pid_t child, pid_t forker) {
  if (forker != table.process_id()) has_other_forker = true;
  forkers[static_cast<unsigned>(child) % std::size(forkers)] =
      uint64_t{static_cast<unsigned>(child)} << 32 | forker;
}

bool is_watched(int signal) { return !(unwatched & bit_of(signal)); }

bool fetch_signal(Thread& self, siginfo_t& info) {
  while (const SignalSet signals = self.signals.called_for & ~self.signals.mask) {
    const SignalSet bit = bit_of(lowest_of(signals));
    call_off(self, bit);
    const bool is_taken = take_process_signal(bit, info);
    route_locked(bit, self.loop);
    if (is_taken) return true;
  }
  return false;
}

SignalSet signals_being_fetched() { return being_fetched; }

// Real-time signals have an order to keep, and default actions are the kernel's.
Thread* find_direct_taker(int signal) {
  const SignalSet bit = bit_of(signal);
  Thread* taker =
      signal < kFirstRealTimeSignal && (bit & kRoutedSignals & ~being_fetched) ? find_taker(bit) : nullptr;
  return taker && (action_of(signal).has_handler() || (taker->signals.awaited & taker->signals.mask & bit))
             ? taker
             : nullptr;
}

void route_to(Thread& taker, const siginfo_t& info, Loop* from) {
  post_signal(taker, info, true, from);
  if (taker.signals.awaited & bit_of(info.si_signo)) taker.signals.awaited = 0;
}

void offer_to_take(Thread& thread) {
  if (const SignalSet more = takeable_by(thread) & ~thread.signals.offered) {
    thread.signals.offered |= more;
    table.mark(ThreadTable::kWillTake, thread, more);
  }
}

bool take_process_signal(SignalSet signals, siginfo_t& info) {
  signals &= ~bit_of(kCarrierSignal);
  if (!(signals & held)) {
    while ((signals & kRoutedSignals) && take_from_kernel(signals & kRoutedSignals, info)) {
      if (!forward_file_signal(info, nullptr)) return true;
    }
    return false;
  }
  const int signal = lowest_of(signals & held);
  info = held_info[signal];
  held &= ~bit_of(signal);
  claimed &= ~bit_of(signal);
  return true;
}

void look_for_signals(Thread& self, SignalSet signals) {
  if (!(signals & unwatched)) return;
  const Guard guard(table.lock);
  route_locked(signals, self.loop);
}

SignalSet pending_for_process() { return pending_in_kernel() | held; }

void set_mask(Thread& self, SignalSet mask) {
  ThreadSignals& signals = self.signals;
  signals.mask = mask &= kAllSignals;
  note_mask(self, mask);
  if ((signals.routed | signals.called_for) & mask) give_back(self, mask);
  if (kAllSignals & ~mask & ~signals.offered) {
    const Guard guard(table.lock);
    offer_to_take(self);
  }
  look_for_signals(self, ~mask);
  if (signals.deliverable() != 0) self.interrupted = true;
}

void hold_signal(const siginfo_t& info) {
  const SignalSet bit = bit_of(info.si_signo);
  if (claimed.fetch_or(bit) & bit) return;
  held_info[info.si_signo] = info;
  held |= bit;
}

CarrierPause::CarrierPause() {
  const Guard guard(table.lock);
  if (carrier_pauses++ != 0) return;
  pause_thread_timers(true);
  pause_owners(true);
  for (siginfo_t info; route_one(kCarrierSignal, info, nullptr);) {
  }
}

CarrierPause::~CarrierPause() {
  const Guard guard(table.lock);
  if (--carrier_pauses != 0) return;
  pause_thread_timers(false);
  pause_owners(false);
}

bool has_held_signals() { return (held & ~unwatched) != 0; }

}  // namespace coshim::threads
