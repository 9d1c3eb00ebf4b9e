#include "core/poller.h"

#include <sys/eventfd.h>

#include <cerrno>

#include "asm/syscall.h"
#include "core/message.h"

namespace coshim {

long Poller::open() {
  static constinit std::atomic<uint32_t> pollers = 0;
  id_ = ++pollers;
  for (unsigned index = 0; index < sets_.size(); ++index) {
    Set& set = sets_[index];
    set.is_waking = false;
    long error = set.epoll.adopt(raw::call(SYS_epoll_create1, EPOLL_CLOEXEC));
    for (unsigned i = 0; i < 2 && error == 0; ++i) {
      error = set.timers[i].open(i == 0 ? CLOCK_MONOTONIC : CLOCK_REALTIME);
      if (error == 0) error = watch(index, set.timers[i].fd(), kFirstTimerTag + i);
    }
    if (error == 0 && index != 0) error = watch(0, set.epoll, kFirstSetTag + index);
    if (error != 0) return error;
  }
  return always_ready_.adopt(raw::call(SYS_eventfd2, 1, EFD_CLOEXEC));
}

long Poller::split(unsigned set) {
  const long error = sets_[set].epoll.use([&](int fd) { return control(0, EPOLL_CTL_DEL, fd, 0, 0); });
  if (error != 0) return error;
  ++splits_;
  sets_[set].is_split = true;
  return 0;
}

long Poller::nest(unsigned set) {
  if (const long error = watch(0, sets_[set].epoll, kFirstSetTag + set)) return error;
  sets_[set].is_split = false;
  --splits_;
  return 0;
}

long Poller::control(unsigned set, int operation, int fd, uint32_t events, uint64_t data) {
  epoll_event event = {events | EPOLLET, {.u64 = data}};
  return sets_[set].epoll.use(
      [&](int epoll) { return raw::call(SYS_epoll_ctl, epoll, operation, fd, &event); });
}

long Poller::add_or_change(unsigned set, bool is_known, int fd, uint32_t events, uint64_t data) {
  const long result = control(set, is_known ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, fd, events, data);
  if (result != -EEXIST && result != -ENOENT) return result;
  return control(set, is_known ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, fd, events, data);
}

long Poller::watch(unsigned set, const PrivateFd& fd, uint64_t tag, bool is_known) {
  return fd.use([&](int number) { return add_or_change(set, is_known, number, EPOLLIN, tag); });
}

// A move costs two calls, so a socket stays through an occasional wait on another loop.
void Poller::weigh_move(Channel& channel, unsigned set) const {
  constexpr uint8_t kStray = 4;
  constexpr uint8_t kEnough = 2 * kStray;
  const Guard guard(channel.queue_.lock);
  if (channel.poller_ != id_) {
    channel.wanted_set_ = set;
  } else if (channel.wanted_set_ == set) {
    channel.strays_ -= channel.strays_ != 0;
  } else if ((set != 0 || sets_[channel.set_].is_split) && channel.queue_.waiters.empty()) {
    if ((channel.strays_ += kStray) < kEnough) return;
    channel.strays_ = 0;
    channel.wanted_set_ = set;
    channel.invalidate_registration();
  }
}

long Poller::watch(Channel& channel, int fd, uint32_t events) {
  const Guard guard(channel.queue_.lock);
  // Writability is watched only once somebody has needed it: most sockets never fill up.
  const bool was_watched = channel.events_ != 0;
  events |= Channel::kReadable | channel.events_;
  const unsigned set = channel.wanted_set_;
  const long result = add_or_change(set, channel.poller_ == id_, fd, events, data_for(channel));
  if (result != 0) return result;
  if (const unsigned left = channel.set_.exchange(set); left != set && was_watched) {
    control(left, EPOLL_CTL_DEL, fd, 0, 0);
    channel.count_edge(0);  // One may have been lost with the old set, and comes late in the new.
  }
  channel.events_.store(events, std::memory_order_relaxed);
  channel.poller_.store(id_, std::memory_order_release);
  return 0;
}

void Poller::unwatch(Channel& channel, int fd) {
  const Guard guard(channel.queue_.lock);
  channel.poller_ = 0;
  if (channel.events_.exchange(0) != 0) control(channel.set_, EPOLL_CTL_DEL, fd, 0, 0);
}

long Poller::wait(const Set& set, std::span<epoll_event> events, int timeout_ms) {
  const long count = set.epoll.use([&](int epoll) {
    return raw::call(SYS_epoll_pwait, epoll, events.data(), events.size(), timeout_ms, nullptr, 8);
  });
  if (count < 0 && count != -EINTR) fatal("the runtime's epoll descriptor was closed");
  return count;
}

// Watching a ready descriptor anew makes an edge. A write would do too, but see PrivateFd::use.
void Poller::wake_up(unsigned set) { watch(set, always_ready_, kWakeUpTag, true); }

bool Poller::has_reported_all_until(const Channel& channel, Nanoseconds time) {
  if (!is_being_asked(time + kAskingLasts / 2)) asked_at_.store(time, std::memory_order_relaxed);
  const Set& set = sets_[channel.set()];
  return set.polling.load() == 0 && set.caught_up_after.load(std::memory_order_relaxed) > time;
}

}  // namespace coshim
