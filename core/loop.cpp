#include "core/loop.h"

#include <algorithm>
#include <utility>

#include "asm/syscall.h"
#include "core/memory.h"

namespace coshim {
namespace {

// How long ready coroutines may keep a loop from looking for events.
constexpr Nanoseconds kPollInterval = 500 * kMicrosecond;
// The same while the kernel has a backlog of events, since small batches stay in the cache.
constexpr Nanoseconds kLongestBatch = 4 * kMillisecond;
// Waking another loop costs several microseconds, so a shorter wait than this is not worth it.
constexpr Nanoseconds kWorthHelp = 50 * kMicrosecond;
// Frames that were used more recently than this are still in the cache.
constexpr Nanoseconds kCoolsAfter = 2 * kMillisecond;
// A queue in which one has waited for this long lets light coroutines past.
constexpr Nanoseconds kLongWait = kMillisecond;
constexpr Nanoseconds kShortTurn = 20 * kMicrosecond;
constexpr Nanoseconds kWaitsPerCredit = 32;
constexpr Nanoseconds kMostCredit = 3 * kMillisecond;
// No turn counts for more in a coroutine's history, since the kernel may have taken the CPU away.
constexpr Nanoseconds kLongestCounted = 2 * kMillisecond;

}  // namespace

bool Loop::acquire_slot() {
  Slot* slot = environment_.take_slot(*this);
  if (!slot) return false;
  ++environment_.active_;
  clock_.store(now(), std::memory_order_relaxed);
  own_set_ = environment_.own_set(*slot);
  slot_ = slot;
  return true;
}

bool Loop::release_slot() {
  Slot* slot = slot_.load();
  if (!slot) return false;
  const Guard guard(slot->lock);
  if (!slot_.compare_exchange_strong(slot, nullptr)) return false;
  slot->loop = nullptr;
  slot->released_at = turn_began();
  --environment_.active_;
  return true;
}

// Returns false if it must stay, because its set cannot be nested.
bool Loop::retire(Slot& slot) {
  {
    const Guard guard(slot.lock);
    if (slot_.load() == &slot && !environment_.give_away(slot)) return false;
  }
  release_slot();
  return true;
}

// A coroutine is light while it has credit, which it earns by waiting and its turns use up. It owes for its
// last turn only. A new one has some.
bool Loop::goes_past_queue(Coroutine& coroutine, const Slot& slot) const {
  const Nanoseconds waited = std::max<Nanoseconds>(turn_began() - coroutine.last_ran_, 0);
  if (&coroutine != running_)
    coroutine.credit_ =
        coroutine.last_ran_ == 0 ? 1 : std::min(coroutine.credit_ + waited / kWaitsPerCredit, kMostCredit);
  const Coroutine* oldest = slot.ready.front();
  const Nanoseconds longest_wait = oldest ? oldest->time_queued(turn_began()) : 0;
  if (longest_wait <= kLongWait || coroutine.credit_ <= 0 || !environment_.owner_.fill_slot) return false;
  // Among short turns, one that others hand work to does better to wait, and then do it in a batch.
  const Nanoseconds least_turn = running_ && running_ != &coroutine ? kShortTurn : 0;
  const auto length = static_cast<Nanoseconds>(slot.ready.size());
  // The queue's equals would only make a second long queue, and so might a crowd that one turn starts.
  if (std::max(2 * coroutine.usual_turn(), least_turn) * length < slot.ready.work())
    return !has_woken_ || coroutine.last_ran_ != 0;
  // Turns that give the slot up are long, whatever their history says.
  return !has_woken_ && turn_began() - slot.released_at < longest_wait;
}

bool Loop::push(Coroutine& coroutine) {
  Slot* slot = slot_.load();
  if (!slot) return false;
  // One that yields does not wait for its own turn to end.
  const bool is_woken_by_turn = running_ && running_ != &coroutine;
  Nanoseconds wait = is_woken_by_turn ? running_->waking_turn_us_ * kMicrosecond : 0;
  {
    const Guard guard(slot->lock);
    if (slot_.load(std::memory_order_relaxed) != slot) return false;
    wait += slot->work();
    const bool goes_past = goes_past_queue(coroutine, *slot);
    coroutine.note_woken(turn_began());
    (goes_past ? slot->light : slot->ready).push(coroutine);
  }
  has_woken_ = is_woken_by_turn;
  if (wait > kWorthHelp) ask_for_help();
  return true;
}

// A loop that falls idle later looks for work by itself.
void Loop::ask_for_help() {
  if (!found_no_help_) found_no_help_ = environment_.limit() == 1 || !environment_.wake_another_loop();
}

void Loop::hand(Coroutine& coroutine) {
  handed_ = &coroutine;
  doorbell_.ring();
}

Coroutine* Loop::next_bound() {
  doorbell_.wait();
  clock_.store(now(), std::memory_order_relaxed);
  return handed_.exchange(nullptr);
}

void Loop::set_ranking(Ranking* ranking) {
  if (ranking_) ranking_->clear();
  ranking_ = ranking;
}

void Loop::withdraw(Coroutine& coroutine) {
  // Another thread that has woken it may not have queued it yet.
  for (;; raw::call(SYS_sched_yield)) {
    const Guard guard(environment_.inbox_.lock);
    if (coroutine.link.is_linked()) break;
  }
  Slot& slot = *slot_.load();
  empty_inbox(slot);
  if (ranking_) ranking_->forget(coroutine);
  const Guard guard(slot.lock);
  slot.ready.remove(coroutine);
}

// Light coroutines get at most as much of a busy loop's time as the ready ones.
Coroutine* Loop::pop(Slot& slot) {
  if (slot.queued() == 0) return nullptr;
  if (ranking_) [[unlikely]] {
    Coroutine& chosen = ranking_->choose(slot.ready);
    withdraw(chosen);
    return &chosen;
  }
  const Guard guard(slot.lock);
  if (!slot.light.empty() && (light_balance_ >= 0 || slot.ready.empty())) [[unlikely]] {
    source_.store(Source::kLight, std::memory_order_relaxed);
    return slot.light.pop();
  }
  Coroutine* coroutine = slot.ready.pop();
  // Its share of a long wait, or short turns would get less time than long ones.
  if (const Nanoseconds wait = coroutine ? coroutine->time_queued(turn_began()) : 0; wait > kLongWait)
    coroutine->credit_ = std::min(wait / static_cast<Nanoseconds>(slot.ready.size() + 1), kMostCredit);
  if (const Coroutine* following = slot.ready.front();
      following && turn_began() - following->last_ran() > kCoolsAfter)
    prefetch(*following);
  return coroutine;
}

// With many coroutines, what the next one uses has left the cache since it last ran.
void Loop::prefetch(const Coroutine& coroutine) const {
  const Context& context = coroutine.context;
  prefetch_bytes(context.is_copied_out() ? context.saved_frames() : context.stack_pointer(), 1024);
  prefetch_bytes(coroutine.link.next, sizeof(Coroutine));
  if (environment_.owner_.prefetch) environment_.owner_.prefetch(coroutine);
}

Coroutine* Loop::pop_deferred() {
  auto& deferred = environment_.deferred_;
  if (deferred.empty()) return nullptr;
  const Guard guard(deferred.lock);
  Coroutine* coroutine = deferred.pop();
  if (coroutine) source_.store(Source::kDeferred, std::memory_order_relaxed);
  return coroutine;
}

void Loop::adopt(Slot& slot, List<Coroutine>& coroutines) {
  Nanoseconds wait = 0;
  {
    const Guard guard(slot.lock);
    while (Coroutine* coroutine = slot_.load() == &slot ? coroutines.pop_front() : nullptr) {
      wait = slot.work();
      slot.ready.push(*coroutine);
    }
  }
  while (Coroutine* coroutine = coroutines.pop_front()) environment_.post(*coroutine);
  if (wait > kWorthHelp) ask_for_help();
}

void Loop::empty_inbox(Slot& slot) {
  auto& inbox = environment_.inbox_;
  if (inbox.empty()) return;
  List<Coroutine> taken;
  {
    const Guard guard(inbox.lock);
    while (Coroutine* coroutine = inbox.pop()) taken.push_back(*coroutine);
  }
  adopt(slot, taken);
}

bool Loop::steal(Slot& slot) {
  const auto slots = environment_.slots();
  for (size_t i = 1; i < slots.size(); ++i) {
    Slot& victim = slots[(environment_.index_of(slot) + i) % slots.size()];
    if (victim.queued() == 0) continue;
    List<Coroutine> taken;
    {
      const Guard guard(victim.lock);
      for (size_t count = (victim.queued() + 1) / 2; count != 0; --count) taken.push_back(*victim.pop());
    }
    if (taken.empty()) continue;
    counts.steals.add(1);
    adopt(slot, taken);
    // The others may be behind a long turn.
    if (const Loop* loop = victim.loop.load();
        victim.queued() != 0 && (!loop || now() - loop->turn_began() > kWorthHelp))
      ask_for_help();
    return true;
  }
  return false;
}

Coroutine* Loop::next(int timeout_ms) {
  for (bool slept = false; Slot* in_hand = slot_.load();) {
    Slot& slot = *in_hand;
    if (environment_.index_of(slot) >= environment_.limit() && retire(slot)) [[unlikely]]
      break;
    empty_inbox(slot);
    // A light turn may have woken another through the kernel, which should not wait for a heavy one.
    const bool follows_light = std::exchange(has_run_light_, false) && slot.light.empty();
    // Nobody gains by going past short turns, and polling faster than they end would only grow the queue.
    const Nanoseconds interval = turns_before_poll_ == 0
                                     ? (follows_light ? 0 : kPollInterval)
                                     : std::max(kLongestBatch, turns_since_poll_ * kShortTurn);
    if (turn_began() - polled_at_ > interval && slot.queued() != 0) poll(slot, 0);
    // Deferred coroutines get as much of a busy loop's time as all the others together.
    const bool is_deferred_due = turn_began() >= slot.deferred_due.load(std::memory_order_relaxed);
    Coroutine* coroutine = is_deferred_due && slot.queued() != 0 ? pop_deferred() : nullptr;
    if (!coroutine) coroutine = pop(slot);
    if (!coroutine && !environment_.deferred_.empty()) {
      poll(slot, 0);
      coroutine = slot.queued() == 0 ? pop_deferred() : pop(slot);
    }
    if (coroutine) {
      turns_before_poll_ -= turns_before_poll_ != 0;
      ++turns_since_poll_;
      return coroutine;
    }
    // Its own events come first, so that coroutines stay where their sockets are.
    if (environment_.slots().size() > 1 && environment_.has_queued_work()) {
      if (environment_.poller_.has_split_sets()) poll(slot, 0);
      if (slot.queued() != 0 || steal(slot)) continue;
    }
    if (slept) break;
    poll(slot, timeout_ms);
    slept = true;
  }
  return nullptr;
}

void Loop::begin_turn(Coroutine& coroutine) {
  for (int spins = 0; coroutine.on_cpu_.load(std::memory_order_acquire); ++spins) {
    spins > 100 ? static_cast<void>(raw::call(SYS_sched_yield)) : raw::pause();
  }
  coroutine.on_cpu_.store(true, std::memory_order_relaxed);
  coroutine.loop = this;
  running_ = &coroutine;
  counts.turns.add(1);
  // An owner may run one that has never been queued.
  if (has_slot() && coroutine.woken_at_ != 0)
    counts.queued_ns.add(std::min(coroutine.time_queued(turn_began()),
                                  std::max<Nanoseconds>(turn_began() - coroutine.last_ran_, 0)));
}

Nanoseconds Loop::end_turn(Coroutine& coroutine) {
  const Nanoseconds time = std::max(stopwatch_.read(), turn_began());
  const Nanoseconds length = time - turn_began();
  const Nanoseconds counted = std::min(length, kLongestCounted);
  clock_.store(time, std::memory_order_relaxed);
  if (has_slot()) counts.busy_ns.add(length);
  const Source source = source_.load(std::memory_order_relaxed);
  source_.store(Source::kReady, std::memory_order_relaxed);
  if (Slot* slot = source == Source::kDeferred ? slot_.load() : nullptr)
    slot->deferred_due.store(time + length, std::memory_order_relaxed);
  // If deferred turns counted, they and light ones together could leave the ready queue no time.
  if (source != Source::kDeferred)
    light_balance_ = std::clamp(light_balance_ + (source == Source::kLight ? -counted : counted),
                                -kLongestCounted, kLongestCounted);
  has_run_light_ = source == Source::kLight;
  running_ = nullptr;
  if (std::exchange(has_woken_, false))
    coroutine.waking_turn_us_ = std::max<Nanoseconds>(std::min(length, 8 * kWorthHelp) / kMicrosecond,
                                                      coroutine.waking_turn_us_ * 3 / 4);
  coroutine.usual_turn_.store((coroutine.usual_turn() + std::min(length, kLongWait)) / 2,
                              std::memory_order_relaxed);
  coroutine.credit_ = std::max(coroutine.credit_, 0) - counted;
  coroutine.last_ran_ = time;
  return length;
}

}  // namespace coshim
