// POSIX timers that signal one thread, as glibc's SIGEV_THREAD does. The kernel does not know that
// thread, so it sends kCarrierSignal to the process, and the signal is rebuilt on arrival. Timers on a
// thread's CPU clock are recorded too.
#include <sys/utsname.h>

#include <algorithm>
#include <cstring>

#include "core/memory.h"
#include "shim/threads/identity/identity.h"
#include "shim/threads/scheduler/table.h"
#include "shim/threads/signals/signals.h"

namespace coshim::threads {
namespace {

struct ThreadTimer {
  Link<ThreadTimer> link;
  int id;
  int signal;
  pid_t thread;  // 0 if it signals the process
  KernelClock clock;
  int overrun = 0;  // of the signal that was taken last
  itimerspec before_pause = {};
};

constexpr unsigned kBuckets = 61;
COSHIM_PER_PROCESS List<ThreadTimer> buckets[kBuckets];

ThreadTimer* find(int id) {
  ThreadTimer* timer = buckets[static_cast<unsigned>(id) % kBuckets].front();
  while (timer && timer->id != id) timer = timer->link.next;
  return timer;
}

// Linux drops the pending signal of a timer that is set or deleted, from 6.13 on.
bool kernel_drops_stale_signals() {
  utsname system{};
  return raw::call(SYS_uname, &system) != 0 || strverscmp(system.release, "6.13") >= 0;
}

void forget_expiry(ThreadTimer& timer) {
  timer.overrun = 0;
  Thread* thread = table.find(timer.thread);
  if (thread && (thread->signals.pending & bit_of(timer.signal)) && kernel_drops_stale_signals())
    discard_timer_signal(*thread, timer.id);
}

// Under the lock, so that no expiry of the new setting is forgotten.
long set_timer(const Call& call) {
  const Guard guard(table.lock);
  const long result = call.make();
  if (ThreadTimer* timer = result == 0 ? find(call.get<int>(0)) : nullptr) forget_expiry(*timer);
  return result;
}

}  // namespace

long sys_timer_create(Thread& self, const Call& program_call) {
  const KernelClock clock = kernel_clock_for(self, program_call.get<clockid_t>(0));
  const Call call = program_call.with(0, clock.id);
  // glibc turns it into a negative id.
  if (clock.thread == 0 && (clock.id == CLOCK_PROCESS_CPUTIME_ID || clock.id < 0))
    has_timer_on_cpu_time = true;
  sigevent event{};
  const Guard guard(table.lock);
  const bool is_for_thread = copy_in(event, call.get<void*>(1)) && event.sigev_notify == SIGEV_THREAD_ID &&
                             table.find(event._sigev_un._tid) && is_signal(event.sigev_signo);
  if (!is_for_thread && clock.thread == 0) return call.make();
  auto* timer = create<ThreadTimer>(
      ThreadTimer{{}, 0, event.sigev_signo, is_for_thread ? event._sigev_un._tid : 0, clock});
  if (!timer) return -EAGAIN;
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = kCarrierSignal;
  const long result = is_for_thread ? call.with(1, &event).make() : call.make();
  if (result != 0) {
    destroy(timer);
    return result;
  }
  timer->id = *call.get<int*>(2);
  buckets[timer->id % kBuckets].push_back(*timer);
  return 0;
}

long sys_timer_settime(Thread& self, const Call& call) {
  KernelClock clock;
  itimerspec setting{};
  if ((call.get<int>(1) & TIMER_ABSTIME) && copy_in(setting, call.get<void*>(2))) {
    const Guard guard(table.lock);
    if (const ThreadTimer* timer = find(call.get<int>(0))) clock = timer->clock;
  }
  return then_route_signals(self,
                            set_timer(clock.translate(setting.it_value) ? call.with(2, &setting) : call));
}

long sys_timer_delete(Thread& self, const Call& call) {
  const long result = call.make();
  route_signals(self.loop);  // A last signal needs the record to find its thread.
  const Guard guard(table.lock);
  if (ThreadTimer* timer = result == 0 ? find(call.get<int>(0)) : nullptr) {
    forget_expiry(*timer);
    buckets[timer->id % kBuckets].remove(*timer);
    destroy(timer);
  }
  return result;
}

// The kernel counts only until the monitor takes the signal, however long the thread then leaves it.
long sys_timer_getoverrun(Thread&, const Call& call) {
  const Guard guard(table.lock);
  const ThreadTimer* timer = find(call.get<int>(0));
  return timer && timer->thread != 0 ? timer->overrun : call.make();
}

void note_timer_signal_taken(const siginfo_t& info) {
  if (ThreadTimer* timer = find(info.si_timerid)) timer->overrun = info.si_overrun;
}

bool has_thread_timers() { return !std::ranges::all_of(buckets, &List<ThreadTimer>::empty); }

void pause_thread_timers(bool pauses) {
  for (List<ThreadTimer>& bucket : buckets) {
    bucket.visit([pauses](ThreadTimer& timer) {
      const itimerspec setting = std::exchange(timer.before_pause, {});
      if (timer.thread != 0 && (pauses || to_nanoseconds(setting.it_value) != 0))
        raw::call(SYS_timer_settime, timer.id, 0, &setting, pauses ? &timer.before_pause : nullptr);
      return true;
    });
  }
}

void forward_timer_signal(siginfo_t info, Loop* from) {
  const ThreadTimer* timer = find(info.si_timerid);
  if (Thread* thread = timer && info.si_code == SI_TIMER ? table.find(timer->thread) : nullptr) {
    info.si_signo = timer->signal;
    post_signal(*thread, info, false, from);
  }
}

}  // namespace coshim::threads
