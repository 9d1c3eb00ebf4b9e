// A thread's list of the robust mutexes that it holds.
#include <linux/futex.h>

#include "shim/threads/futex/futex.h"
#include "shim/threads/scheduler/table.h"
#include "shim/threads/scheduler/worker.h"

namespace coshim::threads {
namespace {

// The lowest bit of a link marks a priority-inheritance mutex.
void abandon(uintptr_t link, long offset, bool is_pending, const Thread& thread, Worker& worker) {
  auto* word = reinterpret_cast<FutexWord*>((link & ~uintptr_t{1}) + offset);
  const bool inherits = link & 1;
  uint32_t value = 0;
  if (!copy_in(value, word)) return;
  // It may have ended between freeing the lock and waking the next owner.
  if (is_pending && !inherits && (value & FUTEX_TID_MASK) == 0) return wake_shared_futex(word, worker);
  const auto owner = static_cast<pid_t>(value & FUTEX_TID_MASK);
  // The kernel passes on a lock that it knows of when this kernel thread ends, which is next.
  const bool is_kernels = worker.is_dedicated && owner == worker.id() && is_shared_memory(word);
  if (owner != thread.id && !is_kernels) return;
  if (inherits && !is_kernels) return pass_lock_on({word, false}, FUTEX_OWNER_DIED, worker);
  while (!word->compare_exchange_weak(value, (value & FUTEX_WAITERS) | FUTEX_OWNER_DIED)) {
  }
  if (!inherits && (value & FUTEX_WAITERS)) wake_shared_futex(word, worker);
}

}  // namespace

long sys_set_robust_list(Thread& self, const Call& call) {
  if (call.get<size_t>(1) != sizeof(robust_list_head)) return -EINVAL;
  self.robust_list = call.get<void*>(0);
  return 0;
}

long sys_get_robust_list(Thread& self, const Call& call) {
  void* list = self.robust_list;
  if (call.get<pid_t>(0) != 0) {
    const Guard guard(table.lock);
    const Thread* thread = table.find(call.get<pid_t>(0));
    if (!thread) return call.make();
    list = thread->robust_list;
  }
  return copy_out(call.get<void*>(1), list) && copy_out(call.get<void*>(2), sizeof(robust_list_head))
             ? 0
             : -EFAULT;
}

bool holds_robust_futex(const Thread& thread) {
  void* first = nullptr;
  return copy_in(first, thread.robust_list) && first != thread.robust_list;
}

void release_robust_futexes(Thread& thread, Worker& worker) {
  robust_list_head head{};
  if (worker.is_dedicated) raw::call(SYS_set_robust_list, nullptr, sizeof head);
  if (!copy_in(head, thread.robust_list)) return;
  const auto pending = reinterpret_cast<uintptr_t>(head.list_op_pending);
  auto link = reinterpret_cast<uintptr_t>(head.list.next);
  for (int count = 0; count < ROBUST_LIST_LIMIT; ++count) {
    auto* entry = reinterpret_cast<void*>(link & ~uintptr_t{1});
    uintptr_t next = 0;
    if (entry == thread.robust_list || !copy_in(next, entry)) break;
    if (link != pending) abandon(link, head.futex_offset, false, thread, worker);
    link = next;
  }
  if (pending != 0) abandon(pending, head.futex_offset, true, thread, worker);
}

}  // namespace coshim::threads
