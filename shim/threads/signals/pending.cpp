// The signals that wait for one thread.
#include <sys/resource.h>

#include "core/memory.h"
#include "shim/threads/scheduler/table.h"
#include "shim/threads/scheduler/worker.h"
#include "shim/threads/signals/signals.h"

namespace coshim::threads {
namespace {

COSHIM_PER_PROCESS uint64_t queued_count = 0;

template <class Predicate>
Thread* find_holder(int signal, Predicate predicate) {
  return table.find_marked(
      ThreadTable::kHasPending, bit_of(signal),
      [](const Thread& thread) { return thread.signals.pending.load(); }, predicate);
}

template <class Predicate>
QueuedSignal* find_queued(Thread& thread, Predicate predicate) {
  QueuedSignal* queued = thread.signals.queue.front();
  while (queued && !predicate(*queued)) queued = queued->link.next;
  return queued;
}

bool is_over_limit() {
  rlimit limit{};
  raw::call(SYS_prlimit64, 0, RLIMIT_SIGPENDING, nullptr, &limit);
  return queued_count >= limit.rlim_cur;
}

// A standard signal is pending once at most, and so is a timer's.
bool merges(Thread& target, const siginfo_t& info, bool is_routed) {
  const bool is_timer = info.si_code == SI_TIMER;
  if (!(target.signals.pending & bit_of(info.si_signo)) ||
      (info.si_signo >= kFirstRealTimeSignal && !is_timer))
    return false;
  QueuedSignal* twin = find_queued(target, [&](const QueuedSignal& queued) {
    if (queued.info.si_signo != info.si_signo || queued.is_routed != is_routed) return false;
    return !is_timer || (queued.info.si_code == SI_TIMER && queued.info.si_timerid == info.si_timerid);
  });
  if (twin && is_timer) twin->info.si_overrun += 1 + info.si_overrun;
  return twin != nullptr;
}

void remove_queued(Thread& thread, QueuedSignal& queued) {
  if (queued.is_routed) {
    thread.signals.routed &= ~bit_of(queued.info.si_signo);
    offer_to_take(thread);
  }
  thread.signals.queue.remove(queued);
  destroy(&queued);
  --queued_count;
}

void update_pending(Thread& thread, int signal) {
  if (!find_queued(thread, [&](const QueuedSignal& queued) { return queued.info.si_signo == signal; }))
    thread.signals.pending &= ~bit_of(signal);
}

long enqueue(Thread& target, const siginfo_t& info, bool is_routed, bool is_limited, Loop* from) {
  ThreadSignals& signals = target.signals;
  const int signal = info.si_signo;
  const SignalSet bit = bit_of(signal);
  if ((is_discarded(signal) && !(signals.mask & bit)) || merges(target, info, is_routed)) return 0;
  if (signal > kKickSignal && is_limited && info.si_code != SI_TIMER && is_over_limit()) return -EAGAIN;
  // Short of memory, the signal still arrives, without its details. The kernel does the same.
  if (auto* queued = create<QueuedSignal>(QueuedSignal{{}, info, is_routed})) {
    signals.queue.push_back(*queued);
    ++queued_count;
    if (is_routed) signals.routed |= bit;
  }
  if (signals.pending.fetch_or(bit) & bit) return 0;
  table.mark(ThreadTable::kHasPending, target, bit);
  if (bit & (~signals.mask | signals.awaited | (target.may_read_signalfd ? signalfd_signals.load() : 0)))
    interrupt(target, from);
  return 0;
}

}  // namespace

void interrupt(Thread& target, Loop* from) {
  target.interrupted = true;
  if (target.wake(Wake::kInterrupt, from)) return;
  auto* worker = static_cast<Worker*>(target.loop);
  if (worker && worker != from && worker->current() == &target) worker->kick(&target);
}

long post_signal(Thread& target, const siginfo_t& info, bool is_routed, Loop* from) {
  return enqueue(target, info, is_routed, !is_routed, from);
}

bool take_signal(Thread& thread, SignalSet signals, siginfo_t& info, bool only_routed) {
  signals &= only_routed ? thread.signals.routed : thread.signals.pending;
  if (signals == 0) return false;
  const int signal = lowest_of(signals & kFaultSignals ? signals & kFaultSignals : signals);
  info = {};
  info.si_signo = signal;
  const auto is_it = [&](const QueuedSignal& queued) {
    return queued.info.si_signo == signal && (queued.is_routed || !only_routed);
  };
  if (QueuedSignal* queued = find_queued(thread, is_it)) {
    info = queued->info;
    if (info.si_code == SI_TIMER) note_timer_signal_taken(info);
    remove_queued(thread, *queued);
  }
  update_pending(thread, signal);
  return true;
}

void discard_timer_signal(Thread& thread, int timer) {
  QueuedSignal* queued = find_queued(thread, [&](const QueuedSignal& each) {
    return each.info.si_code == SI_TIMER && each.info.si_timerid == timer;
  });
  if (!queued) return;
  const int signal = queued->info.si_signo;
  remove_queued(thread, *queued);
  update_pending(thread, signal);
}

void discard_signals(Thread& thread, SignalSet signals) {
  for (siginfo_t info; take_signal(thread, signals, info);) {
  }
}

void discard_everywhere(int signal) {
  find_holder(signal, [&](Thread& thread) {
    discard_signals(thread, bit_of(signal));
    return false;
  });
}

bool is_on_its_way(int signal) {
  return find_holder(signal,
                     [&](const Thread& thread) { return thread.signals.deliverable() & bit_of(signal); });
}

// The kernel gives out a thread's own signals before the process's, lowest number first. So one of the
// highest number, sent last, marks where they end. With SI_USER it is sent even if the queue is full.
bool move_from_kernel_thread(Thread& target, SignalSet signals, Loop* from) {
  siginfo_t info{};
  info.si_signo = kLastSignal;
  give_to_kernel(info, false);
  bool has_moved = false;
  while (take_from_kernel(signals | bit_of(kLastSignal), info) &&
         (info.si_signo != kLastSignal || info.si_code != SI_USER || info.si_pid != 0)) {
    enqueue(target, info, false, false, from);
    has_moved = true;
  }
  return has_moved;
}

void collect_from_kernel(Thread& self, SignalSet signals) {
  SignalSet pending = 0;
  raw::call(SYS_rt_sigpending, &pending, sizeof pending);
  if (!(pending & signals)) return;
  const Guard guard(table.lock);
  List<QueuedSignal>& queue = self.signals.queue;
  const QueuedSignal* newest = queue.back();
  move_from_kernel_thread(self, signals, self.loop);
  // Those that were lent are older than any that stayed or have come since.
  while (newest && queue.back() != newest) {
    QueuedSignal& returned = *queue.back();
    queue.remove(returned);
    queue.push_front(returned);
  }
}

SignalSet lend_to_kernel(Thread& self, SignalSet signals, size_t most) {
  const Guard guard(table.lock);
  signals &= self.signals.pending & kRoutedSignals;
  for_each_signal(signals, [&](int signal) {
    siginfo_t info;
    for (size_t count = 0; count < most && take_signal(self, bit_of(signal), info); ++count)
      give_to_kernel(info, false);
  });
  return signals;
}

}  // namespace coshim::threads
