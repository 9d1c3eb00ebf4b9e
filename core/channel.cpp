#include "core/channel.h"

#include "core/loop.h"

namespace coshim {

void Channel::join(Coroutine& self, Waiter& waiter, uint32_t events, uint32_t seen) {
  const Guard guard(queue_.lock);
  enqueue(waiter, self, events);
  if (edges() != seen) queue_.wake(waiter, self.loop);
}

void Channel::notify(uint32_t events, Loop* from, Nanoseconds polled_after) {
  if (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR | EPOLLPRI)) mark_irregular();
  const bool for_everyone = events & (EPOLLHUP | EPOLLERR);
  const Guard guard(queue_.lock);
  count_edge(events & EPOLLIN ? polled_after : 0);
  queue_.waiters.visit([&](Waiter& waiter) {
    if (!for_everyone && !(waiter.mask & events)) return true;
    // One in another thread's environment may not run for a long time, so it stands in for nobody.
    if ((waiter.mask & kOneAtATime) && (!from || &from->environment() == &waiter.coroutine->environment()))
      events &= waiter.mask & kWritable ? ~kWritable : ~kReadable;
    queue_.wake(waiter, from);
    return for_everyone || events != 0;
  });
}

bool Channel::has_waiters_in_line() {
  const Guard guard(queue_.lock);
  return !queue_.waiters.empty() && (queue_.waiters.back()->mask & kOneAtATime);
}

void Channel::reset() {
  generation_.store(generation_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  irregular_.store(false, std::memory_order_relaxed);
  poller_.store(0, std::memory_order_relaxed);
  events_.store(0, std::memory_order_relaxed);
  for (auto* small : {&strays_, &set_, &wanted_set_}) small->store(0, std::memory_order_relaxed);
  readable_after_.store(0, std::memory_order_relaxed);
}

}  // namespace coshim
