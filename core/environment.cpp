#include "core/environment.h"

#include <algorithm>

#include "asm/syscall.h"
#include "core/loop.h"

namespace coshim {
namespace {

// Nesting a set takes the kernel a walk over all its descriptors, so that must not be frequent.
constexpr Nanoseconds kSharingLasts = 200 * kMillisecond;

}  // namespace

void Environment::wait_for_wakers() const {
  while (posting_.load() != 0) raw::call(SYS_sched_yield);
}

void Environment::schedule(Coroutine& coroutine, Loop* from) {
  if (Loop* bound = coroutine.bound_to.load(std::memory_order_acquire)) return bound->hand(coroutine);
  if (!from || &from->environment() != this || !from->push(coroutine)) post(coroutine);
}

void Environment::post(Coroutine& coroutine) {
  ++posting_;
  coroutine.note_woken(now());
  {
    const Guard guard(inbox_.lock);
    inbox_.push(coroutine);
  }
  // Pairs with Loop::sleep, which says that it is idle and then looks at the queues.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  wake_another_loop();
  --posting_;
}

void Environment::defer(Coroutine& coroutine) {
  if (coroutine.bound_to.load() || !coroutine.loop->has_slot()) return schedule(coroutine, nullptr);
  size_t waiting = 0;
  coroutine.note_woken(coroutine.loop->turn_began());
  {
    const Guard guard(deferred_.lock);
    waiting = deferred_.size();
    deferred_.push(coroutine);
  }
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (waiting != 0 || !coroutine.loop->has_slot()) wake_another_loop();
}

void Environment::wake_loop_in(const Slot& slot) {
  const unsigned set = polled_set(slot);
  std::atomic<bool>& is_waking = poller_.sets()[set].is_waking;
  if (!is_waking.load() && !is_waking.exchange(true)) poller_.wake_up(set);
}

bool Environment::wake_another_loop() {
  if (const Slot* slot = find_idle_slot()) {
    wake_loop_in(*slot);
  } else if (owner_.fill_slot && has_free_slot()) {
    owner_.fill_slot();
  } else {
    return false;
  }
  return true;
}

void Environment::set_limit(unsigned loops) {
  const unsigned before = limit_.exchange(std::clamp<size_t>(loops, 1, slots_.size()));
  if (limit() < before) share_events(now());
  if (limit() > before && has_queued_work()) wake_another_loop();
}

void Environment::share_events(Nanoseconds time) {
  if (shared_until_.load() - time < kSharingLasts / 2) shared_until_ = time + kSharingLasts;
  if (!poller_.has_split_sets()) return;
  for (const Slot& slot : slots()) {
    if (polled_set(slot) != 0) wake_loop_in(slot);
  }
}

bool Environment::give_away(Slot& slot) {
  if (polled_set(slot) != 0 && poller_.nest(own_set(slot)) != 0) return false;
  const Guard guard(inbox_.lock);
  while (Coroutine* coroutine = slot.pop()) inbox_.push(*coroutine);
  return true;
}

void Environment::share_abandoned_slots() {
  share_events(now());
  for (Slot& slot : slots()) {
    const Guard guard(slot.lock);
    if (!slot.loop.load()) give_away(slot);
  }
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (const Slot* slot = find_idle_slot()) wake_loop_in(*slot);
}

Slot* Environment::find_idle_slot() const {
  for (Slot& slot : slots()) {
    if (const Loop* loop = slot.loop.load(); loop && loop->is_idle()) return &slot;
  }
  return nullptr;
}

// Only the loop in the first slot is sure to wait on the first set.
Slot* Environment::find_abandoned_slot() const {
  for (Slot& slot : slots()) {
    if (slot.loop.load()) continue;
    if (slot.queued() != 0 || (index_of(slot) == 0 ? poller_.has_split_sets() : polled_set(slot) != 0))
      return &slot;
  }
  return nullptr;
}

Slot* Environment::take_slot(Loop& loop) {
  const auto take = [&](Slot& slot) {
    Loop* nobody = nullptr;
    return !slot.loop.load() && slot.loop.compare_exchange_strong(nobody, &loop);
  };
  while (Slot* slot = find_abandoned_slot()) {
    if (take(*slot)) return slot;
  }
  for (Slot& slot : slots_.first(limit())) {
    for (unsigned used = slots_used_; used <= index_of(slot);)
      slots_used_.compare_exchange_weak(used, index_of(slot) + 1);
    if (take(slot)) return &slot;
  }
  return nullptr;
}

bool Environment::are_all_loops_idle() const {
  return active_.load() != 0 && std::ranges::all_of(slots(), [](const Slot& slot) {
           const Loop* loop = slot.loop.load();
           return !loop || loop->is_idle();
         });
}

bool Environment::has_queued_work() const {
  return !inbox_.empty() || !deferred_.empty() ||
         std::ranges::any_of(slots(), [](const Slot& slot) { return slot.queued() != 0; });
}

}  // namespace coshim
