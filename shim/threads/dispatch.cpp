#include "shim/threads/dispatch.h"

#include <asm/prctl.h>
#include <fcntl.h>
#include <linux/close_range.h>
#include <linux/io_uring.h>
#include <sys/resource.h>

#include "shim/io/descriptor.h"
#include "shim/io/dispatch.h"
#include "shim/threads/futex/futex.h"
#include "shim/threads/futex/robust.h"
#include "shim/threads/futex/shared_mutex.h"
#include "shim/threads/identity.h"
#include "shim/threads/lifetime.h"
#include "shim/threads/mappings.h"
#include "shim/threads/pool.h"
#include "shim/threads/proc_files.h"
#include "shim/threads/process/clone.h"
#include "shim/threads/process/credentials.h"
#include "shim/threads/process/dedication.h"
#include "shim/threads/process/exec.h"
#include "shim/threads/process/seccomp.h"
#include "shim/threads/process/tracing.h"
#include "shim/threads/shortcut.h"
#include "shim/threads/signals/actions.h"
#include "shim/threads/signals/calls.h"
#include "shim/threads/signals/delivery.h"
#include "shim/threads/signals/pending.h"
#include "shim/threads/signals/timers.h"
#include "shim/threads/stacks.h"
#include "shim/threads/table.h"

namespace coshim::threads {
namespace {

// futex_wake, futex_wait and futex_requeue, which older headers lack.
constexpr long kSysFutexWake = 454;
constexpr long kSysFutexRequeue = 456;
constexpr int kIoPriorityOfThread = 1;

long serve_io(Thread& self, const Call& call) {
  if (self.worker().has_own_descriptors) return io::sys_in_other_table(self, call);
  const bool blocks = self.worker().is_dedicated || all_threads_filtered.load(std::memory_order_relaxed);
  return blocks ? io::dispatch_blocking(self, call) : io::dispatch(self, call);
}

// A signalfd shows the signals of the kernel thread that asks.
long serve_reading(Thread& self, const Call& call) {
  if (signalfd_signals.load(std::memory_order_relaxed) == 0) [[likely]]
    return serve_io(self, call);
  self.may_read_signalfd = true;
  const SignalSet lent =
      has_signal_for_signalfd(self) ? lend_to_kernel(self, signalfd_signals & self.signals.mask) : 0;
  const long result = lent != 0 ? self.kernel_call(call) : serve_io(self, call);
  self.may_read_signalfd.store(false, std::memory_order_relaxed);
  const bool was_nudged_to_look = result == -EINTR && has_signal_for_signalfd(self);
  if (lent != 0) collect_from_kernel(self, lent);
  return was_nudged_to_look ? -kRestartUnlessHandled : result;
}

long serve_write(Thread& self, const Call& call) {
  long result = 0;
  const bool names_thread =
      open_name_files.load(std::memory_order_relaxed) != 0 && write_name_file(call, result);
  return names_thread ? result : serve_io(self, call);
}

// The kernel cannot aim SIGIO at a coroutine, so it goes to the process.
long serve_fcntl(Thread& self, const Call& call) {
  f_owner_ex owner{};
  const bool names_owner = call.get<int>(1) == F_SETOWN_EX && copy_in(owner, call.get<void*>(2));
  if (names_owner && owner.type != F_OWNER_PGRP &&
      (ThreadTable::is_invented(owner.pid) || owner.pid == table.process_id())) {
    owner = {F_OWNER_PID, table.process_id()};
    return serve_io(self, call.with(2, &owner));
  }
  const bool names_thread = call.get<int>(1) == F_SETOWN && ThreadTable::is_invented(call.get<int>(2));
  return serve_io(self, names_thread ? call.with(2, table.process_id()) : call);
}

// The only thread has nobody to hide its descriptors from, and the runtime's must stay in one table.
long serve_close_range(Thread& self, const Call& call) {
  constexpr unsigned kKnownFlags = CLOSE_RANGE_UNSHARE | CLOSE_RANGE_CLOEXEC;
  const auto flags = call.get<unsigned>(2);
  const bool is_valid = call.get<unsigned>(0) <= call.get<unsigned>(1) && !(flags & ~kKnownFlags);
  if (is_valid && (flags & CLOSE_RANGE_UNSHARE) && table.size() > 1) {
    if (const long error = sys_unshare(self, Call::of(SYS_unshare, CLONE_FILES))) return error;
  }
  return serve_io(self, call);
}

long set_up_ring(Thread& self, const Call& call) {
  pool::retire_nobody();
  io_uring_params parameters{};
  if (!copy_in(parameters, call.get<void*>(1))) return self.kernel_call(call);
  io::Descriptor::doubt_all();
  if (parameters.flags & IORING_SETUP_SQPOLL) io::Descriptor::doubt_all_for_good();
  if (parameters.flags & IORING_SETUP_SINGLE_ISSUER) {
    return call_on_own_kernel_thread(self, call, "has an io_uring that only it may use");
  }
  return self.kernel_call(call);
}

long serve_arch_prctl(Thread& self, const Call& call) {
  if (call.get<int>(0) == ARCH_SET_GS) return call_on_own_kernel_thread(self, call, "uses the GS register");
  const long result = self.kernel_call(call);
  if (call.get<int>(0) == ARCH_SET_FS && result == 0) self.thread_pointer = call.get<void*>(1);
  return result;
}

}  // namespace

long serve(Thread& self, const Call& call) {
  switch (call.number) {
    case SYS_futex_waitv:
    case kSysFutexWake ... kSysFutexRequeue:
      leave_futexes_to_kernel(self.loop);
      return self.kernel_call(call);
    case SYS_set_robust_list:
      return sys_set_robust_list(self, call);
    case SYS_get_robust_list:
      return sys_get_robust_list(self, call);
    case kSysIdForMutex:
      return sys_id_for_mutex(self, call);
    case SYS_sched_yield:
      if (self.loop->is_seated()) self.give_way();
      return self.environment().has_queued_work() ? 0 : call.make();

    case SYS_read:
    case SYS_readv:
    case SYS_poll:
    case SYS_select:
    case SYS_epoll_wait:
      return serve_reading(self, call);
    case SYS_io_uring_enter:
      if (call.get<unsigned>(1) != 0) io::Descriptor::doubt_all();
      [[fallthrough]];
    case SYS_ppoll:
    case SYS_pselect6:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_io_pgetevents:
      return with_call_mask(self, call, serve_reading);
    case SYS_write:
      return serve_write(self, call);
    case SYS_close:
      if (open_name_files.load(std::memory_order_relaxed) != 0) close_name_file(call.get<int>(0));
      return serve_io(self, call);
    case SYS_close_range:
      return serve_close_range(self, call);
    case SYS_fcntl:
      return serve_fcntl(self, call);
    case SYS_open:
    case SYS_stat:
    case SYS_access:
    case SYS_readlink:
      return with_thread_paths(self, call, 0);
    case SYS_openat:
    case SYS_newfstatat:
    case SYS_statx:
    case SYS_faccessat:
    case SYS_faccessat2:
    case SYS_readlinkat:
      return PrivateFd::is_private(call.get<int>(0)) ? -EBADF : with_thread_paths(self, call, 1);
    case SYS_fstat:
      return PrivateFd::is_private(call.get<int>(0)) ? -EBADF : self.kernel_call(call);
    case SYS_io_uring_setup:
      return set_up_ring(self, call);

    case SYS_mmap:
      return sys_mmap(self, call);
    case SYS_munmap:
      return sys_munmap(self, call);
    case SYS_mremap:
      return sys_mremap(self, call);
    case SYS_shmat:
      return sys_shmat(self, call);
    case SYS_mprotect:
      return protect_stack(self, call) ? 0 : self.kernel_call(call);
    case SYS_madvise:
      return trim_stack(self, call) ? 0 : self.kernel_call(call);

    case SYS_clone:
    case SYS_clone3:
    case SYS_fork:
    case SYS_vfork:
      return sys_clone(self, call);
    case SYS_execve:
    case SYS_execveat:
      return sys_execve(self, call);
    case SYS_exit:
      return sys_exit(self, call);
    case SYS_exit_group:
      write_stats();
      return call.make();
    case SYS_ptrace:
      return sys_ptrace(self, call);

    case SYS_gettid:
      return self.id;
    case SYS_set_tid_address:
      self.id_to_clear = call.get<int*>(0);
      return self.id;
    case SYS_rseq:
      return -ENOSYS;  // An area is tied to one kernel thread.
    case SYS_clock_gettime:
    case SYS_clock_getres:
      return sys_read_clock(self, call);
    case SYS_getrusage:
      return sys_getrusage(self, call);
    case SYS_prctl:
      return sys_prctl(self, call);
    case SYS_arch_prctl:
      return serve_arch_prctl(self, call);

    case SYS_rt_sigprocmask:
      return sys_rt_sigprocmask(self, call);
    case SYS_rt_sigaction:
      if (call.get<int>(0) == kCancelSignal && call.get<void*>(1)) close_shortcuts(self);
      return sys_rt_sigaction(self, call);
    case SYS_rt_sigreturn:
      return self.registers ? sys_rt_sigreturn(self) : -kNeedsRegisters;
    case SYS_sigaltstack:
      return sys_sigaltstack(self, call);
    case SYS_rt_sigpending:
      return sys_rt_sigpending(self, call);
    case SYS_rt_sigtimedwait:
      return sys_rt_sigtimedwait(self, call);
    case SYS_pause:
      return sys_pause(self);
    case SYS_rt_sigsuspend:
      return with_call_mask(self, call, [](Thread& thread, const Call&) { return sys_pause(thread); });
    case SYS_signalfd:
    case SYS_signalfd4:
      return sys_signalfd(self, call);
    case SYS_tkill:
    case SYS_tgkill:
    case SYS_rt_tgsigqueueinfo:
      return sys_kill_thread(self, call);
    case SYS_kill:
    case SYS_rt_sigqueueinfo:
    case SYS_pidfd_send_signal:
      return sys_kill_process(self, call);
    case SYS_timer_create:
      return sys_timer_create(self, call);
    case SYS_timer_delete:
      return then_route_signals(self, sys_timer_delete(self, call));
    case SYS_alarm:
    case SYS_setitimer:
    case SYS_timer_settime:
    case SYS_wait4:
    case SYS_waitid:
      return then_route_signals(self, serve_io(self, call));

    case SYS_setuid:
    case SYS_setgid:
    case SYS_setreuid:
    case SYS_setregid:
    case SYS_setresuid:
    case SYS_setresgid:
    case SYS_setgroups:
      return sys_set_credentials(self, call);
    case SYS_seccomp:
      return sys_seccomp(self, call);
    case SYS_unshare:
      return sys_unshare(self, call);
    case SYS_set_mempolicy:
      return sys_set_mempolicy(self, call);
    case SYS_capget:
      return sys_capget(self, call);
    case SYS_setfsuid:
    case SYS_setfsgid:
    case SYS_personality:
      if (call.get<int>(0) == -1) return self.kernel_call(call);  // Only a question.
      [[fallthrough]];
    case SYS_capset:
    case SYS_setns:
    case SYS_landlock_restrict_self:
    case SYS_keyctl:
    case SYS_iopl:
    case SYS_ioperm:
    case SYS_perf_event_open:
      return call_on_own_kernel_thread(self, call, "changes its own privileges, namespaces or policies");

    case SYS_prlimit64:
      return self.kernel_call(ThreadTable::is_invented(call.get<pid_t>(0)) ? call.with(0, 0) : call);
    case SYS_sched_getaffinity:
    case SYS_sched_getscheduler:
    case SYS_sched_getparam:
    case SYS_sched_getattr:
    case SYS_sched_rr_get_interval:
    case SYS_getpgid:
    case SYS_getsid:
    case SYS_process_vm_readv:
    case SYS_process_vm_writev:
      return ask_about_thread(self, call, 0);
    case SYS_sched_setaffinity:
    case SYS_sched_setscheduler:
    case SYS_sched_setparam:
    case SYS_sched_setattr:
      return change_thread(self, call, 0);
    case SYS_getpriority:
    case SYS_ioprio_get:
    case SYS_setpriority:
    case SYS_ioprio_set: {
      const bool is_io = call.number == SYS_ioprio_get || call.number == SYS_ioprio_set;
      if (call.get<int>(0) != (is_io ? kIoPriorityOfThread : PRIO_PROCESS)) return self.kernel_call(call);
      const bool asks = call.number == SYS_getpriority || call.number == SYS_ioprio_get;
      return asks ? ask_about_thread(self, call, 1) : change_thread(self, call, 1);
    }

    default:
      return serve_io(self, call);
  }
}

}  // namespace coshim::threads
