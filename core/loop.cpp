#include "core/loop.h"

#include <algorithm>

#include "asm/syscall.h"
#include "core/memory.h"

namespace coshim {
namespace {

// How long ready coroutines may keep a loop from looking for events.
constexpr Nanoseconds kPollInterval = 500 * kMicrosecond;
// Waking another loop costs several microseconds, so a shorter wait than this is not worth it.
constexpr Nanoseconds kWorthHelp = 50 * kMicrosecond;
// Frames that were used more recently than this are still in the cache.
constexpr Nanoseconds kCoolsAfter = 2 * kMillisecond;

constexpr int kMostRounds = 32;

}  // namespace

bool Loop::acquire_slot() {
  const Guard guard(ready_.lock);
  for (Environment::Slot& slot : environment_.slots_) {
    Loop* empty = nullptr;
    if (slot.load() || !slot.compare_exchange_strong(empty, this)) continue;
    slot_ = static_cast<int>(&slot - environment_.slots_.data());
    ++environment_.active_;
    clock_.store(now(), std::memory_order_relaxed);
    return true;
  }
  return false;
}

bool Loop::release_slot() {
  const Guard guard(ready_.lock);
  if (!has_slot()) return false;
  {
    const Guard inbox_guard(environment_.inbox_.lock);
    while (Coroutine* coroutine = ready_.pop()) environment_.inbox_.push(*coroutine);
  }
  environment_.slots_[slot_.exchange(-1)] = nullptr;
  --environment_.active_;
  return true;
}

bool Loop::push(Coroutine& coroutine) {
  // One that yields does not wait for its own turn to end.
  Nanoseconds wait = running_ && running_ != &coroutine ? usual_turn_ : 0;
  {
    const Guard guard(ready_.lock);
    if (!has_slot()) return false;
    wait += ready_.work();
    ready_.push(coroutine);
  }
  if (wait > kWorthHelp && environment_.slots_.size() > 1) environment_.wake_another_loop();
  return true;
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
  take_from(environment_.inbox_, SIZE_MAX);
  if (ranking_) ranking_->forget(coroutine);
  const Guard guard(ready_.lock);
  ready_.remove(coroutine);
}

Coroutine* Loop::pop() {
  if (ready_.empty()) return nullptr;
  if (ranking_) [[unlikely]] {
    Coroutine& chosen = ranking_->choose(ready_);
    withdraw(chosen);
    return &chosen;
  }
  const Guard guard(ready_.lock);
  Coroutine* coroutine = ready_.pop();
  if (const Coroutine* following = ready_.front();
      following && turn_began() - following->last_ran() > kCoolsAfter)
    prefetch(*following);
  return coroutine;
}

// With many coroutines, what the next one uses has left the cache since it last ran.
void Loop::prefetch(const Coroutine& coroutine) const {
  const Context& context = coroutine.context;
  prefetch_bytes(context.is_copied_out() ? context.saved_frames() : context.stack_pointer(), 1024);
  prefetch_bytes(coroutine.link.next, sizeof(Coroutine));
  if (environment_.host_.prefetch) environment_.host_.prefetch(coroutine);
}

Coroutine* Loop::pop_deferred() {
  RunQueue& deferred = environment_.deferred_;
  if (deferred.empty()) return nullptr;
  const Guard guard(deferred.lock);
  Coroutine* coroutine = deferred.pop();
  running_deferred_ = coroutine != nullptr;
  return coroutine;
}

bool Loop::take_from(RunQueue& queue, size_t most) {
  if (queue.empty()) return false;
  List<Coroutine> taken;
  {
    const Guard guard(queue.lock);
    for (; most != 0 && !queue.empty(); --most) taken.push_back(*queue.pop());
  }
  const bool any = !taken.empty();
  while (Coroutine* coroutine = taken.pop_front()) environment_.schedule(*coroutine, this);
  return any;
}

bool Loop::steal() {
  const auto slots = environment_.slots_;
  for (size_t i = 1; i < slots.size(); ++i) {
    Loop* victim = slots[(slot() + i) % slots.size()].load();
    if (victim && victim != this && take_from(victim->ready_, (victim->queued() + 1) / 2)) {
      counts.steals.add(1);
      return true;
    }
  }
  return false;
}

void Loop::poll(int timeout_ms) {
  Environment& environment = environment_;
  const Nanoseconds began = now();
  long count = -1;
  ++environment.polling_;
  if (timeout_ms == 0) {
    count = environment.poller_.wait(events_, 0);
  } else {
    const Environment::Host& host = environment.host_;
    is_idle_.store(true, std::memory_order_relaxed);
    const bool last = ++environment.idle_ == environment.active_;
    if (!environment.has_queued_work()) {
      if (last && host.fell_idle) host.fell_idle(turn_began());
      counts.sleeps.add(1);
      count = environment.poller_.wait(events_, timeout_ms);
    }
    is_idle_.store(false, std::memory_order_relaxed);
    --environment.idle_;
  }
  counts.polls.add(1);
  deliver_events(count, began);
  // A poll on several sockets can be answered from its edges only if none has been left behind.
  const bool takes_all =
      began - environment.asked_at_.load(std::memory_order_relaxed) < Environment::kAskingLasts;
  for (int round = 1; takes_all && count == std::ssize(events_) && round < kMostRounds; ++round)
    deliver_events(count = environment.poller_.wait(events_, 0), began);
  if (count >= 0 && count < std::ssize(events_))
    environment.caught_up_after_.store(began, std::memory_order_relaxed);
  --environment.polling_;
  polled_at_ = stopwatch_.read_exactly();
  clock_.store(polled_at_, std::memory_order_relaxed);
  turns_before_poll_ = ready_.size();
  if (environment.host_.polled) environment.host_.polled(polled_at_);
}

void Loop::deliver_events(long count, Nanoseconds polled_after) {
  for (long i = 0; i < count; ++i) __builtin_prefetch(Poller::channel_in(events_[i].data.u64));
  for (long i = 0; i < count; ++i) {
    const uint64_t data = events_[i].data.u64;
    if (data >= Poller::kTags) {
      Poller::channel_in(data)->notify(events_[i].events, this, Poller::is_current(data) ? polled_after : 0);
    } else if (data == Poller::kWakeUpTag) {
      environment_.is_waking_ = false;
    } else {
      environment_.timers_[data - Environment::kFirstTimerTag].expire(*this);
    }
  }
}

Coroutine* Loop::next(int timeout_ms) {
  for (bool slept = false; has_slot();) {
    take_from(environment_.inbox_, SIZE_MAX);
    if (turns_before_poll_ == 0 && !ready_.empty() && turn_began() - polled_at_ > kPollInterval) poll(0);
    // Deferred coroutines get as much of a busy loop's time as all the others together.
    Coroutine* coroutine = turn_began() >= deferred_due_ && !ready_.empty() ? pop_deferred() : nullptr;
    if (!coroutine) coroutine = pop();
    if (!coroutine && !environment_.deferred_.empty()) {
      poll(0);
      coroutine = ready_.empty() ? pop_deferred() : pop();
    }
    if (coroutine) {
      turns_before_poll_ -= turns_before_poll_ != 0;
      return coroutine;
    }
    if (steal()) continue;
    if (slept) break;
    poll(timeout_ms);
    slept = true;
  }
  return nullptr;
}

void Loop::begin_turn(Coroutine& coroutine) {
  for (int spins = 0; coroutine.on_cpu_.load(std::memory_order_acquire); ++spins) {
    if (spins > 1000) raw::call(SYS_sched_yield);
  }
  coroutine.on_cpu_.store(true, std::memory_order_relaxed);
  coroutine.loop = this;
  usual_turn_ = coroutine.usual_turn_.load(std::memory_order_relaxed);
  running_ = &coroutine;
  counts.turns.add(1);
}

Nanoseconds Loop::end_turn(Coroutine& coroutine) {
  const Nanoseconds time = std::max(stopwatch_.read(), turn_began());
  const Nanoseconds length = time - turn_began();
  clock_.store(time, std::memory_order_relaxed);
  if (running_deferred_) deferred_due_ = time + length;
  running_deferred_ = false;
  running_ = nullptr;
  coroutine.usual_turn_.store((usual_turn_ + std::min(length, 4 * kWorthHelp)) / 2,
                              std::memory_order_relaxed);
  coroutine.last_ran_ = time;
  return length;
}

}  // namespace coshim
