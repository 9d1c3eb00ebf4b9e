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

void Coroutine::preempt() { credit_ > now() - loop->turn_began() ? yield() : give_way(); }

void Coroutine::begin_parking(Deadline deadline) {
  loop->counts.parks.add(1);
  if (interrupted.load()) [[unlikely]]
    wake(Wake::kInterrupt, loop);
  alarm_.time = deadline.time;  // Also when there is none, for the inspector.
  if (!deadline.is_set()) return;
  alarm_set_ = loop->own_set();
  is_alarm_real_time_ = deadline.clock == CLOCK_REALTIME;
  timers().add(*this);
}

#pragma GCC diagnostic ignored "-Winvalid-offsetof"  // It has no virtual base.
Coroutine& Coroutine::owner_of(Timer& alarm) {
  return *reinterpret_cast<Coroutine*>(reinterpret_cast<char*>(&alarm) - offsetof(Coroutine, alarm_));
}

TimerQueue& Coroutine::timers() const {
  return environment_->poller().sets()[alarm_set_].timers[is_alarm_real_time_];
}

void Coroutine::cancel_alarm() { timers().cancel(*this); }

bool Coroutine::wake(Wake cause, Loop* from) {
  Wake expected = Wake::kWaiting;
  if (!wake_.compare_exchange_strong(expected, cause)) return false;
  environment_->schedule(*this, from);
  return true;
}

}  // namespace coshim
