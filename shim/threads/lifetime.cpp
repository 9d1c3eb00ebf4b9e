#include "shim/threads/lifetime.h"

#include <cstring>

#include "shim/threads/futex/futex.h"
#include "shim/threads/futex/robust.h"
#include "shim/threads/futex/shared_mutex.h"
#include "shim/threads/pool.h"
#include "shim/threads/process/dedication.h"
#include "shim/threads/signals/pending.h"
#include "shim/threads/signals/routing.h"
#include "shim/threads/stacks.h"
#include "shim/threads/table.h"
#include "shim/x86_64/entry.h"
#include "shim/x86_64/registers.h"

namespace coshim::threads {
namespace {

constexpr uintptr_t kCacheLine = 64;

int main_exit_status = 0;

void destroy_thread(Thread& thread) {
  if (thread.registers) thread.registers->release();
  thread.~Thread();
}

// Kernel state that the parent has changed for itself is inherited, so the child needs a copy.
bool inherit_kernel_thread(const Thread& parent, Thread& child) {
  if (!parent.dedicated_worker() || !has_state_to_inherit(*parent.dedicated_worker())) return true;
  Worker* worker = pool::start_dedicated();
  if (!worker) return false;
  worker->has_own_state = true;
  worker->is_filtered = parent.dedicated_worker()->is_filtered;
  worker->has_own_descriptors = parent.dedicated_worker()->has_own_descriptors;
  child.bound_to = worker;
  ++status.dedicated_threads;
  return true;
}

bool admit(Thread& child) {
  const Guard guard(table.lock);
  return table.add(child);
}

}  // namespace

bool is_pthread(const clone_args& request) {
  constexpr uint64_t kFlags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SYSVSEM | CLONE_SIGHAND |
                              CLONE_THREAD | CLONE_SETTLS | CLONE_PARENT_SETTID | CLONE_CHILD_CLEARTID;
  // The ABI has a thread pointer point to itself.
  uint64_t first_word = 0;
  return request.flags == kFlags && copy_in(first_word, reinterpret_cast<void*>(request.tls)) &&
         first_word == request.tls;
}

long start_thread(Thread& self, const clone_args& request) {
  // The record takes the top of the stack, a page that every switch to the thread touches anyway.
  char* base = reinterpret_cast<char*>(request.stack);
  auto* child =
      new (reinterpret_cast<void*>((request.stack + request.stack_size - sizeof(Thread)) & -kCacheLine))
          Thread(self.environment());
  child->thread_pointer = reinterpret_cast<void*>(request.tls);
  child->id_to_clear = reinterpret_cast<int*>(request.child_tid);
  child->signals.mask.store(self.signals.mask, std::memory_order_relaxed);
  child->timer_slack = self.timer_slack;
  child->credentials_version = self.credentials_version;
  std::memcpy(child->name, self.name, sizeof self.name);
  if (!prepare_first_return(self, *child, reinterpret_cast<char*>(child)) ||
      !inherit_kernel_thread(self, *child) || !admit(*child)) {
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
  if (self.id == table.process_id()) main_exit_status = call.get<int>(0);
  set_mask(self, kAllSignals);
  bool is_last = false;
  {
    const Guard guard(table.lock);
    table.remove(self);
    discard_signals(self, kAllSignals);
    is_last = table.size() == 0;
  }
  if (is_last && !has_foreign_threads) {
    write_stats();
    raw::call(SYS_exit_group, main_exit_status);
  }
  self.has_exited = true;
  self.suspend();
  fatal("a thread ran after its exit");
}

void bury(Thread& thread, Worker& worker) {
  release_robust_futexes(thread, worker);
  int* id_to_clear = thread.id_to_clear;
  destroy_thread(thread);
  ++status.coroutines_finished;
  if (copy_out(id_to_clear, 0)) wake_shared_futex(id_to_clear, worker);
}

}  // namespace coshim::threads
