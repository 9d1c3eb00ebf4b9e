// Calls that the kernel allows only to a process with one thread. If the program has just one, the runtime
// ends its own and leaves the process as it leaves a forked child. The next pthread_create starts it again.
#include <sched.h>

#include <linux/futex.h>

#include "core/memory.h"
#include "shim/threads/kernel_state/kernel_state.h"
#include "shim/threads/scheduler/monitor.h"
#include "shim/threads/scheduler/pool.h"
#include "shim/threads/scheduler/table.h"
#include "shim/threads/signals/signals.h"

namespace coshim::threads {
namespace {

bool needs_single_thread(const Call& call) {
  constexpr int kNewTime = 0x80;
  if (call.number == SYS_unshare)
    return call.get<int>(0) & (CLONE_NEWUSER | CLONE_THREAD | CLONE_VM | CLONE_SIGHAND);
  return call.get<int>(1) == 0 || (call.get<int>(1) & (CLONE_NEWUSER | CLONE_NEWNS | kNewTime));
}

bool can_stop(const Thread& self) {
  const Guard guard(table.lock);
  return self.id == table.process_id() && table.size() == 1 && !process.has_foreign_threads &&
         !may_be_filtered(self) && !self.user_dispatch.is_on && !has_thread_timers() && !has_thread_owners();
}

// Workers end wherever they are, perhaps with a lock. So those that are ending by themselves go first.
void end_other_kernel_threads(const Worker& own) {
  monitor::end();
  pool::for_each_worker([&](const Worker& worker) {
    while (&worker != &own && (worker.is_dedicated || worker.is_dismissed) && worker.id() != 0)
      raw::call(SYS_sched_yield);
  });
  PrivateFd::lock_for_fork();
  CrossCall end = {[](CrossCall& self) {
    --self.outstanding;
    pool::end_kernel_thread();
  }};
  pool::run_on_workers(end, [](const Worker& worker) { return !worker.is_dedicated; });
  // This succeeds, and does nothing, once they have left the process. Threads of io_uring's may never.
  for (const Deadline deadline = Deadline::after(kSecond);
       raw::call(SYS_unshare, CLONE_VM) == -EINVAL && deadline.remaining() != 0;)
    raw::call(SYS_sched_yield);
}

[[noreturn]] void stop_and_repeat(Thread& self, const Call& call) {
  end_other_kernel_threads(self.worker());
  set_kernel_mask(kAllSignals);
  for (const QueuedSignal* queued = self.signals.queue.front(); queued; queued = queued->link.next)
    give_to_kernel(queued->info, queued->is_routed);
  for_each_signal(kOwnedSignals, restore_program_action);
  arch::trap_foreign_calls(false);
  arch::set_gate_caller(nullptr);
  raw::call(SYS_set_robust_list, self.robust_list, sizeof(robust_list_head));
  raw::call(SYS_set_tid_address, self.id_to_clear);
  abandon_allocations();
  PrivateFd::unlock_after_fork(true);
  reset_status_in_child();
  self.registers->repeat_call(call.number);
  self.registers->load(self.signals.mask, self.signals.alternate_stack);
}

}  // namespace

long serve_namespaces(Thread& self, const Call& call) {
  if (needs_single_thread(call) && can_stop(self)) {
    if (!self.registers) return -kNeedsRegisters;
    if (dedicate(self, self.id, nullptr) > 0) stop_and_repeat(self, call);
  }
  return call.number == SYS_unshare ? sys_unshare(self, call) : change_own_state(self, call);
}

}  // namespace coshim::threads
