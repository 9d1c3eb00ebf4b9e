// Conditions, which any thread may signal.
#include <atomic>

#include "core/wait_queue.h"
#include "shim/co/home.h"

using namespace coshim;
using namespace coshim::co;

struct stCoCond_t {
  WaitQueue queue;
  // Its owner, and each coroutine that is in a wait: one that has been woken may yet look at the queue.
  std::atomic<unsigned> users = 1;
};

namespace {

void let_go(stCoCond_t* condition) {
  if (--condition->users == 0) destroy(condition);
}

int wake(stCoCond_t* condition, size_t most, const char* call) {
  if (!condition) return refuse(EINVAL, call, "the condition is null");
  Home* home = Homes::peek();
  WaitQueue& queue = condition->queue;
  // The one that is woken may free the condition before this has let go of its lock.
  ++condition->users;
  {
    const Guard guard(queue.lock);
    for (; most != 0 && !queue.waiters.empty(); --most) {
      queue.wake(*queue.waiters.front(), home ? &home->loop : nullptr);
    }
  }
  let_go(condition);
  return 0;
}

Wake wait(Routine& self, stCoCond_t* condition, Deadline deadline) {
  WaitQueue& queue = condition->queue;
  ++condition->users;
  {
    const Guard guard(queue.lock);
    self.arm();
    queue.join(self.waiter, self, 0);
  }
  const Wake cause = queue.wait(self.waiter, WaitReason::kCondition, raw::word(condition), deadline);
  if (cause == Wake::kEvent && self.is_abandoned) co_cond_signal(condition);  // It must not be wasted.
  let_go(condition);
  return cause;
}

}  // namespace

stCoCond_t* co_cond_alloc() {
  auto* condition = create<stCoCond_t>();
  if (!condition) fail(ENOMEM);
  return condition;
}

int co_cond_free(stCoCond_t* condition) {
  if (condition) let_go(condition);
  return 0;
}

int co_cond_signal(stCoCond_t* condition) { return wake(condition, 1, __func__); }

int co_cond_broadcast(stCoCond_t* condition) { return wake(condition, SIZE_MAX, __func__); }

int co_cond_timedwait(stCoCond_t* condition, int timeout_ms) {
  Routine* self = running();
  if (!condition) return refuse(EINVAL, __func__, "the condition is null");
  if (!self) return refuse(EPERM, __func__, "the main coroutine cannot wait");
  const Deadline deadline = Deadline::after(timeout_ms > 0 ? timeout_ms * kMillisecond : kNever);
  const long error = self->begin_waiting();
  const bool timed_out = error == 0 && wait(*self, condition, deadline) == Wake::kTimeout;
  self->end_waiting();
  if (error != 0) return fail(-error);
  errno = timed_out ? ETIMEDOUT : 0;
  return 0;
}
