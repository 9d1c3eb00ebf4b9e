// What a thread can ask about itself or another: its CPU time and its name.
#include <sys/prctl.h>
#include <sys/resource.h>

#include <cstring>

#include "shim/threads/identity/identity.h"
#include "shim/threads/kernel_state/kernel_state.h"
#include "shim/threads/scheduler/monitor.h"
#include "shim/threads/scheduler/table.h"
#include "shim/threads/scheduler/worker.h"

namespace coshim::threads {
namespace {

// A CPU clock's id is the complement of a pid or thread id, above three bits that say which kind.
constexpr int kClockKindBits = 7;
constexpr int kClockOfThread = 4;
constexpr int kSchedulerClock = 2;

// The thread whose CPU clock this is, or 0.
pid_t owner_of(const Thread& self, clockid_t clock) {
  if (clock == CLOCK_THREAD_CPUTIME_ID) return self.id;
  if (clock >= 0 || !(clock & kClockOfThread) || (clock & kClockKindBits) == kClockKindBits) return 0;
  return ~(clock >> 3) == 0 ? self.id : ~(clock >> 3);
}

long set_name(Thread& self, const char* from) {
  char name[sizeof self.name] = {};
  for (size_t i = 0; i < sizeof name - 1 && (i == 0 || name[i - 1] != '\0'); ++i) {
    if (!copy_in(name[i], from + i)) return -EFAULT;
  }
  rename_thread(self.id, name);
  if (self.dedicated_worker()) raw::call(SYS_prctl, PR_SET_NAME, name);
  return 0;
}

// There is one setting for each kernel thread, and the runtime has it. So all of this thread's calls come as
// traps, where its own setting is applied.
long set_user_dispatch(Thread& self, const Call& call) {
  const UserDispatch wanted = {call.get<long>(1) == PR_SYS_DISPATCH_ON, call.get<uintptr_t>(2),
                               call.get<size_t>(3), call.get<const char*>(4)};
  if (wanted.is_on
          ? wanted.start != 0 && wanted.start + wanted.length <= wanted.start
          : call.get<long>(1) != PR_SYS_DISPATCH_OFF || wanted.start || wanted.length || wanted.selector)
    return -EINVAL;
  self.user_dispatch = wanted;
  arch::set_gate_caller(wanted.is_on ? nullptr : &self);
  return 0;
}

// The setting ends with its thread. The main thread's is on the first kernel thread.
long serve_death_signal(Thread& self, const Call& call) {
  if (keeps_kernel_thread(self)) return self.kernel_call(call);
  if (self.id == table.process_id()) return monitor::run([&] { return call.make(); });
  const bool sets = call.get<int>(0) == PR_SET_PDEATHSIG && call.get<long>(1) != 0;
  const long id = sets ? dedicate_alone(self, self.id, "has a parent-death signal") : 0;
  return id < 0 ? id : self.kernel_call(call);
}

// Those that change the calling thread alone, and that children inherit.
bool changes_thread(const Call& call) {
  switch (call.get<int>(0)) {
    case PR_SET_NO_NEW_PRIVS:
      return raw::call(SYS_prctl, PR_GET_NO_NEW_PRIVS) != 1;
    case PR_CAP_AMBIENT:
      return call.get<int>(1) != PR_CAP_AMBIENT_IS_SET;
    case PR_SET_KEEPCAPS:
    case PR_CAPBSET_DROP:
    case PR_SET_SECUREBITS:
    case PR_SET_SPECULATION_CTRL:
    case PR_SET_IO_FLUSHER:
    case PR_MCE_KILL:
      return true;
    default:
      return false;
  }
}

}  // namespace

Nanoseconds cpu_time_of(Thread& thread) {
  Nanoseconds time = thread.cpu_time;
  if (const auto* worker = static_cast<Worker*>(thread.loop); worker && worker->current() == &thread) {
    time += worker->cpu_time_of_turn(now() - worker->turn_began());
  }
  // The estimate for a short turn may be more than it is charged in the end.
  return thread.cpu_time_reported = std::max(time, thread.cpu_time_reported.load());
}

long sys_gettid(Thread& self, const Call&) { return self.id; }

long sys_set_tid_address(Thread& self, const Call& call) {
  self.id_to_clear = call.get<int*>(0);
  return self.id;
}

// An area is tied to one kernel thread.
long sys_rseq(Thread&, const Call&) { return -ENOSYS; }

long sys_prlimit64(Thread& self, const Call& call) {
  const Guard guard(PrivateFd::limit_lock());
  return self.kernel_call(ThreadTable::is_invented(call.get<pid_t>(0)) ? call.with(0, 0) : call);
}

long sys_read_clock(Thread& self, const Call& call) {
  const pid_t id = owner_of(self, call.get<clockid_t>(0));
  if (id == 0) return self.kernel_call(call);
  const Guard guard(table.lock);
  Thread* thread = table.find(id);
  if (!thread) return call.make();
  if (call.number == SYS_clock_getres) return call.with(0, CLOCK_THREAD_CPUTIME_ID).make();
  return copy_out(call.get<void*>(1), to_timespec(cpu_time_of(*thread))) ? 0 : -EFAULT;
}

long sys_getrusage(Thread& self, const Call& call) {
  if (call.get<int>(0) != RUSAGE_THREAD) return self.kernel_call(call);
  rusage kernel_thread{};
  raw::call(SYS_getrusage, RUSAGE_THREAD, &kernel_thread);
  const timespec time = to_timespec(cpu_time_of(self));
  rusage usage{};
  usage.ru_utime = {time.tv_sec, time.tv_nsec / kMicrosecond};
  usage.ru_maxrss = kernel_thread.ru_maxrss;
  return copy_out(call.get<void*>(1), usage) ? 0 : -EFAULT;
}

bool KernelClock::translate(timespec& time) const {
  if (thread == 0 || !is_valid(time) || to_nanoseconds(time) == 0 || to_nanoseconds(time) > kNever / 2)
    return false;
  const Guard guard(table.lock);
  Thread* owner = table.find(thread);
  const Nanoseconds left = owner ? to_nanoseconds(time) - cpu_time_of(*owner) : 0;
  // A kernel thread that has yet to start has passed no time at all.
  for (timespec used{}; to_nanoseconds(used) == 0; raw::call(SYS_sched_yield)) {
    if (!owner || raw::call(SYS_clock_gettime, id, &used) != 0) return false;
    time = to_timespec(left > 0 ? to_nanoseconds(used) + left : 1);
  }
  return true;
}

KernelClock kernel_clock_for(Thread& self, clockid_t clock) {
  const pid_t id = owner_of(self, clock);
  const long kernel_id = id == 0 ? -1 : dedicate(self, id, "has a timer on its CPU time");
  if (kernel_id < 0) return {clock};
  const int kind = clock < 0 ? clock & kClockKindBits : kClockOfThread | kSchedulerClock;
  return {static_cast<clockid_t>(~static_cast<unsigned>(kernel_id) << 3 | kind), id};
}

long sys_prctl(Thread& self, const Call& call) {
  constexpr const char* kChangesByPrctl = "changes its privileges or limits by prctl";
  switch (call.get<int>(0)) {
    case PR_SET_NAME:
      return set_name(self, call.get<char*>(1));
    case PR_GET_NAME:
      return copy_out(call.get<void*>(1), self.name) ? 0 : -EFAULT;
    case PR_GET_TID_ADDRESS:
      return copy_out(call.get<void*>(1), self.id_to_clear) ? 0 : -EFAULT;
    case PR_SET_TIMERSLACK:
      self.timer_slack = std::max(call.get<long>(1), 0L);
      return 0;
    case PR_GET_TIMERSLACK:
      return self.timer_slack != 0 ? self.timer_slack : self.kernel_call(call);
    case PR_SET_SECCOMP:
      return sys_seccomp(self, call);
    case PR_SET_SYSCALL_USER_DISPATCH:
      return set_user_dispatch(self, call);
    case PR_SCHED_CORE:
      return call_on_kernel_thread_of(self, call, 2, kChangesByPrctl);
    case PR_SET_TSC:
      if (call.get<int>(1) == PR_TSC_SIGSEGV) clock_reader = read_clock_by_call;
      return call_on_own_kernel_thread(self, call, kChangesByPrctl);
    case PR_SET_PDEATHSIG:
    case PR_GET_PDEATHSIG:
      return serve_death_signal(self, call);
    default:
      return changes_thread(call) ? call_on_own_kernel_thread(self, call, kChangesByPrctl)
                                  : self.kernel_call(call);
  }
}

bool rename_thread(pid_t id, const char* name) {
  {
    const Guard guard(table.lock);
    Thread* thread = table.find(id);
    if (!thread) return false;
    std::memset(thread->name, 0, sizeof thread->name);
    std::memcpy(thread->name, name, strnlen(name, sizeof thread->name - 1));
  }
  // The main thread's name is the process's.
  if (id == monitor::id()) monitor::run([&] { return raw::call(SYS_prctl, PR_SET_NAME, name); });
  return true;
}

}  // namespace coshim::threads
