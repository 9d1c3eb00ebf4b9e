// The system calls that block, await and send signals.
#include <fcntl.h>
#include <linux/io_uring.h>

#include <charconv>

#include "shim/io/polling.h"
#include "shim/status/text_file.h"
#include "shim/threads/kernel_state/kernel_state.h"
#include "shim/threads/scheduler/pool.h"
#include "shim/threads/scheduler/table.h"
#include "shim/threads/scheduler/worker.h"
#include "shim/threads/signals/countdown.h"
#include "shim/threads/signals/signals.h"

namespace coshim::threads {
namespace {

long read_set(const void* from, size_t size, SignalSet& signals) {
  if (size != sizeof signals) return -EINVAL;
  if (!copy_in(signals, from)) return -EFAULT;
  signals &= kAllSignals;
  return 0;
}

siginfo_t sent_by_us(int signal, int code) {
  siginfo_t info{};
  info.si_signo = signal;
  info.si_code = code;
  info.si_pid = table.process_id();
  info.si_uid = raw::call(SYS_getuid);
  return info;
}

// The thread that a call to pidfd_send_signal is for, or 0 if it is for a process. The flags are Linux 6.9's.
[[gnu::noinline]] pid_t thread_of_pidfd(const Thread& self, const Call& call) {
  constexpr int kOwnThread = -10000;
  constexpr unsigned kToThread = 1;
  constexpr std::string_view kKey = "Pid:\t";
  const int fd = call.get<int>(0);
  const auto scope = call.get<unsigned>(3);
  if (scope > kToThread || may_be_filtered(self)) return 0;
  if (fd == kOwnThread) return self.id;
  if (scope != kToThread && !(raw::call(SYS_fcntl, fd, F_GETFL) & O_EXCL)) return 0;
  pid_t id = 0;
  TextFile file(Line("/proc/thread-self/fdinfo/", fd).c_str());
  while (const auto line = file.next_line()) {
    if (line->starts_with(kKey)) std::from_chars(line->begin() + kKey.size(), line->end(), id);
  }
  const Guard guard(table.lock);
  const Thread* thread = find_by_either_id(id);
  return thread ? thread->id : 0;
}

// Sending SIGCONT discards the stop signals that are pending, and the other way round. Needs the table's
// lock.
SignalSet discard_opposites(int signal) {
  const SignalSet opposites = signal == SIGCONT               ? kStopSignals
                              : kStopSignals & bit_of(signal) ? bit_of(SIGCONT)
                                                              : 0;
  for_each_signal(opposites & kAllSignals, discard_everywhere);
  return opposites;
}

// The kernel may have chosen another kernel thread to stop the process. Changing its mask makes this one
// look.
long then_stop_if_due(int signal, long result) {
  if (signal == SIGSTOP) set_kernel_mask(set_kernel_mask(kAllSignals));
  return result;
}

bool take_awaited(Thread& self, SignalSet signals, siginfo_t& info, bool will_wait) {
  const Guard guard(table.lock);
  // Another thread's wait has been broken off for these.
  const SignalSet promised = signals_being_fetched() & ~self.signals.called_for;
  // One that was routed to this wait comes first, or it would have to be put back. Among the process's there
  // may be one of a file's, which is then the thread's.
  const bool taken = take_signal(self, signals, info, true) || take_signal(self, signals, info) ||
                     take_process_signal(signals & ~promised, info) || take_signal(self, signals, info);
  self.signals.awaited = will_wait && !taken ? signals : 0;
  offer_to_take(self);
  return taken;
}

// Where a call has its mask: the argument, and the one with its size.
struct MaskPlace {
  const void* mask = nullptr;
  size_t size = 0;
  Call without;
  io_uring_getevents_arg ring_arguments{};
};

bool find_mask(const Call& call, MaskPlace& place) {
  if (call.number == SYS_io_uring_enter && (call.get<unsigned>(3) & IORING_ENTER_EXT_ARG)) {
    io_uring_getevents_arg& arguments = place.ring_arguments;
    place.without = call;
    if (call.get<size_t>(5) != sizeof arguments || !copy_in(arguments, call.get<void*>(4))) return true;
    place.mask = reinterpret_cast<void*>(std::exchange(arguments.sigmask, 0));
    place.size = arguments.sigmask_sz;
    place.without = call.with(4, &arguments);
    return true;
  }
  if (call.number == SYS_pselect6 || call.number == SYS_io_pgetevents) {
    place.without = call.with(5, nullptr);
    struct {
      const void* mask;
      size_t size;
    } pair{};
    if (call.get<void*>(5) && !copy_in(pair, call.get<void*>(5))) return false;
    place.mask = pair.mask;
    place.size = pair.size;
    return true;
  }
  const int index = call.number == SYS_rt_sigsuspend ? 0 : call.number == SYS_ppoll ? 3 : 4;
  place = {call.get<void*>(index), call.get<size_t>(index + 1), call.with(index, nullptr)};
  return place.mask || call.number != SYS_rt_sigsuspend;
}

bool is_poll(const Call& call) {
  return call.number == SYS_ppoll || call.number == SYS_pselect6 || call.number == SYS_epoll_pwait ||
         call.number == SYS_epoll_pwait2;
}

// Makes sure that there is a signal to end a wait for. One that the thread was called for may be ignored, or
// gone.
bool secure_signal(Thread& self) {
  const Guard guard(table.lock);
  const auto has_one = [&] { return (self.signals.pending & ~self.signals.mask) != 0; };
  for (siginfo_t info; !has_one() && fetch_signal(self, info);) post_signal(self, info, true, self.loop);
  return has_one();
}

}  // namespace

long sys_rt_sigprocmask(Thread& self, const Call& call) {
  if (call.get<size_t>(3) != sizeof(SignalSet)) return -EINVAL;
  const SignalSet before = self.signals.mask.load(std::memory_order_relaxed);
  if (call.get<void*>(1)) {
    SignalSet signals = 0;
    if (!copy_in(signals, call.get<void*>(1))) return -EFAULT;
    const int how = call.get<int>(0);
    if (how != SIG_BLOCK && how != SIG_UNBLOCK && how != SIG_SETMASK) return -EINVAL;
    set_mask(self, how == SIG_BLOCK ? before | signals : how == SIG_UNBLOCK ? before & ~signals : signals);
  }
  return report(call.get<void*>(2), before);
}

long sys_rt_sigpending(Thread& self, const Call& call) {
  if (call.get<size_t>(1) > sizeof(SignalSet)) return -EINVAL;
  const Guard guard(table.lock);
  const SignalSet pending = (self.signals.pending | pending_for_process()) & self.signals.mask;
  return coshim_user_copy(call.get<void*>(0), &pending, call.get<size_t>(1)) ? 0 : -EFAULT;
}

long sys_rt_sigtimedwait(Thread& self, const Call& call) {
  SignalSet signals = 0;
  if (const long error = read_set(call.get<void*>(0), call.get<size_t>(3), signals)) return error;
  timespec timeout{};
  if (call.get<void*>(2) && !copy_in(timeout, call.get<void*>(2))) return -EFAULT;
  if (!is_valid(timeout)) return -EINVAL;
  const Deadline deadline = call.get<void*>(2) ? Deadline::after(to_nanoseconds(timeout)) : Deadline{};
  long failure = deadline.remaining() == 0 ? -EAGAIN : 0;
  siginfo_t info;
  while (!take_awaited(self, signals, info, failure == 0)) {
    if (failure != 0) return failure;
    look_for_signals(self, signals);
    self.arm();
    if (self.park(WaitReason::kSignal, signals, deadline) == Wake::kTimeout) failure = -EAGAIN;
    if (self.is_signalled(WaitReason::kSignal)) failure = -kRestartUnlessHandled;
  }
  set_mask(self, self.signals.mask);  // This gives back any other that was routed to it meanwhile.
  return report(call.get<void*>(1), info) == 0 ? info.si_signo : -EFAULT;
}

long sys_pause(Thread& self, const Call&) {
  while (!self.is_signalled(WaitReason::kSignal)) {
    self.arm();
    self.park(WaitReason::kSignal, 0);
  }
  return -kRestartUnlessHandled;
}

long sys_rt_sigsuspend(Thread& self, const Call& call) { return with_call_mask(self, call, sys_pause); }

long sys_kill_thread(Thread& self, const Call& call) {
  const int first = call.number == SYS_tkill ? 0 : 1;
  const auto id = call.get<pid_t>(first);
  const int signal = call.get<int>(first + 1);
  if ((first == 1 && call.get<pid_t>(0) != table.process_id()) || id <= 0) return self.kernel_call(call);
  if (signal != 0 && !is_signal(signal)) return -EINVAL;
  siginfo_t info = sent_by_us(signal, SI_TKILL);
  if (call.number == SYS_rt_tgsigqueueinfo) {
    if (!copy_in(info, call.get<void*>(3))) return -EFAULT;
    if ((info.si_code >= 0 || info.si_code == SI_TKILL) && id != self.id) return -EPERM;
    info.si_signo = signal;
  }
  const Guard guard(table.lock);
  Thread* target = find_by_either_id(id);
  // Our own kernel threads are not the program's to signal, but threads that it cloned itself are.
  if (!target) return pool::is_runtime_thread(id) ? -ESRCH : call.make();
  if (signal == 0) return 0;
  if (const SignalSet opposites = discard_opposites(signal)) {
    for (siginfo_t discarded; take_from_kernel(opposites, discarded);) {
    }
  }
  if (kAllSignals & bit_of(signal)) return post_signal(*target, info, false, self.loop);
  give_to_kernel(info, false);  // SIGKILL and SIGSTOP act on every thread.
  return 0;
}

// POSIX has a signal that a process sends itself arrive before the call returns.
long sys_kill_process(Thread& self, const Call& call) {
  const int signal = call.get<int>(1);
  if (const pid_t id = call.number == SYS_pidfd_send_signal ? thread_of_pidfd(self, call) : 0) {
    const long number = call.get<void*>(2) ? SYS_rt_tgsigqueueinfo : SYS_tgkill;
    return sys_kill_thread(self, Call::of(number, table.process_id(), id, signal, call.get<void*>(2)));
  }
  const bool to_us = call.number != SYS_pidfd_send_signal && table.process_id() == call.get<pid_t>(0);
  if (to_us && is_signal(signal)) {
    const Guard guard(table.lock);
    const bool has_opposites = discard_opposites(signal) != 0;
    const bool needs_no_kernel = call.number == SYS_kill && !has_opposites && !may_be_filtered(self);
    if (Thread* taker = needs_no_kernel ? find_direct_taker(signal) : nullptr) {
      route_to(*taker, sent_by_us(signal, SI_USER), self.loop);
      return 0;
    }
  }
  long result = 0;
  if (to_us && is_signal(signal) && (kFaultSignals & bit_of(signal))) {
    siginfo_t info = sent_by_us(signal, SI_USER);
    if (call.number == SYS_rt_sigqueueinfo && !copy_in(info, call.get<void*>(2))) return -EFAULT;
    info.si_signo = signal;
    hold_signal(info);
  } else {
    // As natively, any thread's id names the process.
    const bool names_thread =
        call.number != SYS_pidfd_send_signal && ThreadTable::is_invented(call.get<pid_t>(0));
    const auto exists = [&] {
      const Guard guard(table.lock);
      return table.find(call.get<pid_t>(0)) != nullptr;
    };
    result = self.kernel_call(names_thread && exists() ? call.with(0, table.process_id()) : call);
  }
  if (is_signal(signal) && is_watched(signal)) route_signals(self.loop);
  return then_stop_if_due(signal, result);
}

long with_call_mask(Thread& self, const Call& call, long (*serve)(Thread&, const Call&)) {
  MaskPlace place;
  if (!find_mask(call, place)) return -EFAULT;
  if (!place.mask) return serve(self, place.without);
  SignalSet mask = 0;
  if (const long error = read_set(place.mask, place.size, mask)) return error;
  const SignalSet before = self.signals.mask;
  std::atomic<SignalSet>& admitted = self.signals.admitted_by_poll;
  if (is_poll(call)) admitted.store(before & ~mask, std::memory_order_release);
  set_mask(self, mask);
  Countdown countdown(place.without);
  long result = 0;
  for (Call rest = place.without;; rest = countdown.rest()) {
    result = self.signals.deliverable() != 0 ? io::look_before_signal(rest) : serve(self, rest);
    if (self.signals.deliverable() == 0 || (!is_restart(result) && result != -EINTR)) break;
    if (secure_signal(self)) {
      admitted = 0;
      self.signals.mask_to_restore = before;
      self.has_mask_to_restore = self.interrupted = true;
      return -kRestartUnlessHandled;
    }
  }
  set_mask(self, before);
  admitted.store(0, std::memory_order_release);
  return result;
}

}  // namespace coshim::threads
