#include "core/coroutine.h"

#include "core/environment.h"
#include "core/loop.h"

namespace coshim {

void Coroutine::yield() {
  environment_->schedule(*this, loop);
  suspend();
}

void Coroutine::give_way() {
  environment_->defer(*this);
  suspend();
}

void Coroutine::begin_parking(Deadline deadline) {
  loop->counts.parks.add(1);
  if (interrupted.load()) [[unlikely]]
    wake(Wake::kInterrupt, loop);
  if (deadline.is_set()) environment_->timers(deadline.clock).add(*this, deadline.time);
}

void Coroutine::cancel_alarm(clockid_t clock) { environment_->timers(clock).cancel(*this); }

bool Coroutine::wake(Wake cause, Loop* from) {
  Wake expected = Wake::kWaiting;
  if (!wake_.compare_exchange_strong(expected, cause)) return false;
  environment_->schedule(*this, from);
  return true;
}

}  // namespace coshim
