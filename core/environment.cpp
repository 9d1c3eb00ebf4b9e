#include "core/environment.h"

#include <algorithm>

#include "asm/syscall.h"
#include "core/loop.h"

namespace coshim {

long Environment::open() {
  is_waking_ = false;
  if (const long error = poller_.open()) return error;
  for (const clockid_t clock : {CLOCK_MONOTONIC, CLOCK_REALTIME}) {
    TimerQueue& queue = timers(clock);
    if (const long error = queue.open(clock)) return error;
    if (const long error = poller_.watch(queue.fd(), kFirstTimerTag + (&queue - timers_))) return error;
  }
  return 0;
}

void Environment::wait_for_wakers() const {
  while (posting_.load() != 0) raw::call(SYS_sched_yield);
}

void Environment::schedule(Coroutine& coroutine, Loop* from) {
  if (Loop* bound = coroutine.bound_to.load(std::memory_order_acquire)) return bound->hand(coroutine);
  if (!from || &from->environment() != this || !from->push(coroutine)) post(coroutine);
}

void Environment::post(Coroutine& coroutine) {
  ++posting_;
  {
    const Guard guard(inbox_.lock);
    inbox_.push(coroutine);
  }
  // Pairs with Loop::poll, which counts itself and then looks at the queues.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  wake_another_loop();
  --posting_;
}

void Environment::defer(Coroutine& coroutine) {
  if (coroutine.bound_to.load() || !coroutine.loop->has_slot()) return schedule(coroutine, nullptr);
  size_t waiting = 0;
  {
    const Guard guard(deferred_.lock);
    waiting = deferred_.size();
    deferred_.push(coroutine);
  }
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (waiting != 0 || !coroutine.loop->has_slot()) wake_another_loop();
}

void Environment::wake_another_loop() {
  if (idle_.load() != 0) {
    if (!is_waking_.load() && !is_waking_.exchange(true)) poller_.wake_up();
  } else if (host_.fill_slot && has_free_slot()) {
    host_.fill_slot();
  }
}

bool Environment::has_queued_work() const {
  return !inbox_.empty() || !deferred_.empty() || std::ranges::any_of(slots_, [](const Slot& slot) {
    const Loop* loop = slot.load();
    return loop && loop->queued() != 0;
  });
}

}  // namespace coshim
