// How a loop gets events, and which of the poller's sets it waits on.
#include <utility>

#include "core/loop.h"

namespace coshim {
namespace {

// A loop splits its set off for a period that follows one with at least this many turns.
constexpr Nanoseconds kPeriod = 20 * kMillisecond;
constexpr uint64_t kManyTurns = 200;

constexpr int kMostRounds = 64;
// One that hands its request to another coroutine takes a second turn, and the other may take one too.
constexpr size_t kTurnsPerEvent = 3;

}  // namespace

void Loop::note_computing(Nanoseconds length) {
  computing_ += length;
  if (computing_ > kPeriod / 16 && environment_.has_idle_loop()) environment_.share_events(turn_began());
}

void Loop::choose_set(Slot& slot, Nanoseconds time) {
  if (time - period_began_ > kPeriod) {
    const uint64_t turns = counts.turns.get() - std::exchange(turns_before_period_, counts.turns.get());
    const uint64_t needed = kManyTurns * (time - std::exchange(period_began_, time)) / kPeriod;
    has_many_turns_ = turns > (polled_set_ != 0 ? needed / 4 : needed);
    computing_ = 0;
  }
  polled_set_ = environment_.polled_set(slot);
  const bool splits = has_many_turns_ && time > environment_.shared_until_.load(std::memory_order_relaxed);
  if (own_set_ == 0 || splits == (polled_set_ != 0)) [[likely]]
    return;
  {
    const Guard guard(slot.lock);
    Poller& poller = environment_.poller_;
    if (slot_.load() != &slot || splits == (environment_.polled_set(slot) != 0)) return;
    if ((splits ? poller.split(own_set_) : poller.nest(own_set_)) != 0) has_many_turns_ = !splits;
  }
  polled_set_ = environment_.polled_set(slot);
  if (environment_.owner_.fill_slot && environment_.has_abandoned_slot()) environment_.owner_.fill_slot();
}

long Loop::sleep(const Poller::Set& set, int timeout_ms) {
  const Environment::Owner& owner = environment_.owner_;
  long count = -1;
  // Pairs with Environment::post.
  is_idle_.store(true);
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (!environment_.has_queued_work()) {
    if (owner.fell_idle && environment_.are_all_loops_idle()) owner.fell_idle(turn_began());
    counts.sleeps.add(1);
    count = Poller::wait(set, events_, timeout_ms);
  }
  is_idle_.store(false);
  return count;
}

void Loop::poll(Slot& slot, int timeout_ms) {
  const Nanoseconds began = now();
  choose_set(slot, began);
  found_no_help_ = false;
  NestedSets nested;
  const bool has_backlog = poll_set(polled_set_, timeout_ms, began, nested);
  // Each makes one edge in the first set, however many events it has.
  for (unsigned set = 1; nested.any(); ++set) {
    while (nested[set]) nested[set] = poll_set(set, 0, began, nested);
  }
  polled_at_ = stopwatch_.read_exactly();
  clock_.store(polled_at_, std::memory_order_relaxed);
  // A timerfd's event waits behind all those that came before it.
  for (TimerQueue& timers : environment_.poller_.sets()[own_set_].timers) {
    if (has_backlog && timers.is_due()) timers.expire(*this);
  }
  turns_before_poll_ = has_backlog ? kTurnsPerEvent * slot.queued() : 0;
  turns_since_poll_ = 0;
  if (environment_.owner_.polled) environment_.owner_.polled(polled_at_);
}

bool Loop::poll_set(unsigned index, int timeout_ms, Nanoseconds began, NestedSets& nested) {
  Poller::Set& set = environment_.poller_.sets()[index];
  ++set.polling;
  long count = timeout_ms == 0 ? Poller::wait(set, events_, 0) : sleep(set, timeout_ms);
  if (timeout_ms != 0) clock_.store(stopwatch_.read(), std::memory_order_relaxed);
  counts.polls.add(1);
  deliver_events(set, count, began, nested);
  // A poll on several sockets can be answered from its edges only if none has been left behind.
  const bool takes_all = environment_.poller_.is_being_asked(began);
  for (int round = 1; takes_all && count == std::ssize(events_) && round < kMostRounds; ++round)
    deliver_events(set, count = Poller::wait(set, events_, 0), began, nested);
  if (count >= 0 && count < std::ssize(events_)) set.caught_up_after.store(began, std::memory_order_relaxed);
  --set.polling;
  return count == std::ssize(events_);
}

void Loop::deliver_events(Poller::Set& set, long count, Nanoseconds polled_after, NestedSets& nested) {
  for (long i = 0; i < count; ++i) __builtin_prefetch(Poller::channel_in(events_[i].data.u64));
  for (long i = 0; i < count; ++i) {
    const uint64_t data = events_[i].data.u64;
    if (data >= Poller::kTags) {
      events.add(1);
      Poller::channel_in(data)->notify(events_[i].events, this, Poller::is_current(data) ? polled_after : 0);
    } else if (data >= Poller::kFirstSetTag) {
      nested[data - Poller::kFirstSetTag] = true;
    } else if (data >= Poller::kFirstTimerTag) {
      set.timers[data - Poller::kFirstTimerTag].expire(*this);
    } else {
      set.is_waking = false;
      counts.wake_ups.add(1);
    }
  }
}

}  // namespace coshim
