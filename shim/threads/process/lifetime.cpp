#include "shim/threads/process/lifetime.h"

#include <sys/wait.h>

#include <cstring>

#include "core/memory.h"
#include "shim/threads/futex/futex.h"
#include "shim/threads/futex/shared_mutex.h"
#include "shim/threads/kernel_state/kernel_state.h"
#include "shim/threads/scheduler/cpus.h"
#include "shim/threads/scheduler/placement.h"
#include "shim/threads/scheduler/pool.h"
#include "shim/threads/scheduler/stacks.h"
#include "shim/threads/scheduler/table.h"
#include "shim/threads/signals/resume.h"
#include "shim/threads/signals/signals.h"

namespace coshim::threads {
namespace {

COSHIM_PER_PROCESS int main_exit_status = 0;
COSHIM_PER_PROCESS bool has_started_thread = false;

[[noreturn]] void return_through_gate(void* thread) {
  auto& self = *static_cast<Thread*>(thread);
  GateFrame* frame = self.frame;
  const auto [value, declined] = leave_gate(self, 0, SYS_getpid);
  coshim_leave_gate(value, declined, frame);
}

// Makes `child` return 0 from its parent's clone, on a new stack. False when memory has run out.
bool prepare_first_return(Thread& parent, Thread& child, char* stack_top) {
  arch::set_gate_caller(&child, child.thread_pointer);
  child.processor.save();
  if (parent.registers) {
    child.registers = parent.registers->copy();
    if (!child.registers) return false;
    child.registers->set_result(0);
    child.registers->set_stack_pointer(reinterpret_cast<uintptr_t>(stack_top));
    child.context.start_on(
        child.registers->stack_top(), [](void* self) { leave_trap(*static_cast<Thread*>(self), -1); },
        &child);
    return true;
  }
  child.frame = arch::copy_frame(*parent.frame, stack_top);
  child.context.start_on(child.frame, return_through_gate, &child);
  return true;
}

// Kernel state that the parent has changed for itself is inherited, so the child needs a copy.
bool inherit_kernel_thread(const Thread& parent, Thread& child) {
  Worker* own = parent.dedicated_worker();
  if (!own || !(has_state_to_inherit(*own) || cpus::has_own_affinity(*own))) return true;
  Worker* worker = pool::start_dedicated();
  if (!worker) return false;
  worker->has_own_state = true;
  worker->is_filtered = parent.dedicated_worker()->is_filtered;
  worker->has_own_descriptors = parent.dedicated_worker()->has_own_descriptors;
  child.bound_to = worker;
  child.dedicated_for = parent.dedicated_for.load();
  ++status.dedicated_threads;
  return true;
}

// Under SCHED_RESET_ON_FORK the workers have lost the main thread's priority, as its threads should.
void keep_main_priority(Thread& main) {
  const long policy = raw::call(SYS_sched_getscheduler, main.id);
  if (policy > 0 && (policy & SCHED_RESET_ON_FORK))
    dedicate_alone(main, main.id, "has a priority that is not inherited");
}

// Children and locks from before the runtime started belong to the first kernel thread. The kernel signals
// the one and passes on the other only when that ends, so the main thread takes it along.
void leave_with_first_kernel_thread(Thread& main) {
  constexpr int kAnyChild = WEXITED | WNOHANG | WNOWAIT | __WALL;
  if (holds_robust_futex(main) || raw::call(SYS_waitid, P_ALL, 0, nullptr, kAnyChild, nullptr) == 0)
    dedicate(main, main.id, nullptr);
}

// glibc starts it with every signal blocked, and it then takes the mask that its parent had.
bool admit(const Thread& parent, Thread& child) {
  const Guard guard(table.lock);
  child.signals.offered.store(parent.signals.offered | ~child.signals.mask, std::memory_order_relaxed);
  if (!table.add(child)) return false;
  sample_stack_depth(child);
  return true;
}

}  // namespace

bool is_pthread(const clone_args& request) {
  constexpr uint64_t kFlags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SYSVSEM | CLONE_SIGHAND |
                              CLONE_THREAD | CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
  return request.flags == kFlags && arch::is_thread_pointer(request.tls);
}

long start_thread(Thread& self, const clone_args& request) {
  if (!has_started_thread) {
    has_started_thread = true;
    keep_main_priority(self);
  }
  // Any thread may be pre-empted or signalled, which takes a block to save its registers in.
  if (!reserve_blocks(table.size() + 1)) return -EAGAIN;
  char* base = reinterpret_cast<char*>(request.stack);
  char* top = base + request.stack_size;
  Thread* child = create_thread(self.environment(), base, top);
  if (!child) return -EAGAIN;
  child->thread_pointer = reinterpret_cast<void*>(request.tls);
  child->id_to_clear = reinterpret_cast<int*>(request.child_tid);
  child->signals.mask.store(self.signals.mask, std::memory_order_relaxed);
  child->timer_slack = self.timer_slack;
  child->credentials_version = self.credentials_version;
  std::memcpy(child->name, self.name, sizeof self.name);
  if (!prepare_first_return(self, *child, top) || !inherit_kernel_thread(self, *child) ||
      !admit(self, *child)) {
    if (Worker* worker = child->dedicated_worker()) pool::dismiss(*worker);
    destroy_thread(*child);
    return -EAGAIN;
  }
  assign_stack(*child, base, base + request.stack_size);
  const pid_t id = child->id;
  id_offset.store(request.parent_tid - request.tls, std::memory_order_relaxed);
  report(reinterpret_cast<void*>(request.parent_tid), id);
  ++status.coroutines_started;
  self.environment().schedule(*child, self.loop);
  return id;
}

long sys_exit(Thread& self, const Call& call) {
  if (self.id == table.process_id()) {
    main_exit_status = call.get<int>(0);
    leave_with_first_kernel_thread(self);
  }
  set_mask(self, kAllSignals);
  release_robust_futexes(self, self.worker());
  bool is_last = false;
  {
    const Guard guard(table.lock);
    table.remove(self);
    discard_signals(self, kAllSignals);
    abandon_awaited_locks(self.id, self.worker());
    is_last = table.size() == 0;
  }
  if (is_last && !process.has_foreign_threads) {
    write_stats();
    raw::call(SYS_exit_group, main_exit_status);
  }
  self.has_exited = true;
  self.suspend();
  fatal("a thread ran after its exit");
}

long sys_exit_group(Thread&, const Call& call) {
  write_stats();
  return call.make();
}

void reap_thread(Thread& thread, Worker& worker) {
  int* id_to_clear = thread.id_to_clear;
  destroy_thread(thread);
  ++status.coroutines_finished;
  if (copy_out(id_to_clear, 0)) wake_shared_futex(id_to_clear, worker);
}

}  // namespace coshim::threads
