#include "core/channel.h"

#include "core/loop.h"

namespace coshim {

void Channel::join(Coroutine& self, Waiter& waiter, uint32_t events, uint32_t seen) {
  const Guard guard(queue_.lock);
  queue_.join(waiter, self, events);
  if (edges() != seen) queue_.wake(waiter, self.loop);
}

void Channel::notify(uint32_t events, Loop* from, Nanoseconds polled_after) {
  if (events & (EPOLLRDHUP | EPOLLHUP | EPOLLERR | EPOLLPRI)) mark_irregular();
  const bool for_everyone = events & (EPOLLHUP | EPOLLERR);
  const Guard guard(queue_.lock);
  readable_after_.store(events & EPOLLIN ? polled_after : 0, std::memory_order_relaxed);
  edges_.store(edges() + 1, std::memory_order_release);
  uint32_t passed_over = 0;
  queue_.waiters.visit([&](Waiter& waiter) {
    if (for_everyone || ((waiter.mask & events) && !(waiter.mask & passed_over))) {
      // One in another thread's environment may not run for a long time, so it stands in for nobody.
      if ((waiter.mask & kOneAtATime) && (!from || &from->environment() == &waiter.coroutine->environment()))
        passed_over = kOneAtATime;
      queue_.wake(waiter, from);
    }
    return true;
  });
}

void Channel::reset() {
  generation_.store(generation_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
  irregular_.store(false, std::memory_order_relaxed);
  registration_.store(0, std::memory_order_relaxed);
}

}  // namespace coshim
