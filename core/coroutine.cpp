#include "core/coroutine.h"

#include "core/environment.h"
#include "core/loop.h"

namespace coshim {

void Coroutine::yield() {
  environment_->schedule(*this, loop);
  leave();
}

void Coroutine::give_way() {
  environment_->defer(*this);
  leave();
}

Wake Coroutine::park(WaitReason reason, uintptr_t object, Deadline deadline) {
  wait_reason_ = reason;
  wait_object_ = object;
  if (interrupted.load()) wake(Wake::kInterrupt, loop);
  if (deadline.is_set()) environment_->timers(deadline.clock).add(*this, deadline.time);
  loop->counts.parks.add(1);
  leave();
  const Wake cause = wake_.load(std::memory_order_relaxed);
  if (deadline.is_set() && cause != Wake::kTimeout) environment_->timers(deadline.clock).cancel(*this);
  wait_reason_ = WaitReason::kNone;
  return cause;
}

bool Coroutine::wake(Wake cause, Loop* from) {
  Wake expected = Wake::kWaiting;
  if (!wake_.compare_exchange_strong(expected, cause)) return false;
  environment_->schedule(*this, from);
  return true;
}

}  // namespace coshim
