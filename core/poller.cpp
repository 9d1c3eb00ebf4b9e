#include "core/poller.h"

#include <sys/eventfd.h>

#include <cerrno>

#include "asm/syscall.h"
#include "core/message.h"

namespace coshim {

long Poller::open() {
  static constinit std::atomic<uint32_t> pollers = 0;
  id_ = uint64_t{++pollers} << 32;
  if (const long error = epoll_.adopt(raw::call(SYS_epoll_create1, EPOLL_CLOEXEC))) return error;
  return always_ready_.adopt(raw::call(SYS_eventfd2, 1, EFD_CLOEXEC));
}

long Poller::control(int operation, int fd, uint32_t events, uint64_t data) {
  epoll_event event = {events | EPOLLET, {.u64 = data}};
  return epoll_.use([&](int epoll) { return raw::call(SYS_epoll_ctl, epoll, operation, fd, &event); });
}

long Poller::watch(const PrivateFd& fd, uint64_t tag) {
  return fd.use([&](int number) {
    const long result = control(EPOLL_CTL_MOD, number, EPOLLIN, tag);
    return result == -ENOENT ? control(EPOLL_CTL_ADD, number, EPOLLIN, tag) : result;
  });
}

long Poller::watch(Channel& channel, int fd, uint32_t events) {
  const Guard guard(channel.queue_.lock);
  // Writability is watched only once somebody has needed it: most sockets never fill up.
  const uint64_t registered = channel.registration_;
  events |= Channel::kReadable | (registered & kEventBits);
  const uint64_t data = data_for(channel);
  const bool known = (registered & ~kEventBits) == id_;
  long result = control(known ? EPOLL_CTL_MOD : EPOLL_CTL_ADD, fd, events, data);
  if (result == -EEXIST || result == -ENOENT)
    result = control(known ? EPOLL_CTL_ADD : EPOLL_CTL_MOD, fd, events, data);
  if (result == 0) channel.registration_ = id_ | events;
  return result;
}

void Poller::unwatch(Channel& channel, int fd) {
  const Guard guard(channel.queue_.lock);
  if (channel.registration_.exchange(0) != 0) control(EPOLL_CTL_DEL, fd, 0, 0);
}

long Poller::wait(std::span<epoll_event> events, int timeout_ms) {
  const long count = epoll_.use([&](int epoll) {
    return raw::call(SYS_epoll_pwait, epoll, events.data(), events.size(), timeout_ms, nullptr, 8);
  });
  if (count < 0 && count != -EINTR) fatal("the runtime's epoll descriptor was closed");
  return count;
}

// Watching a ready descriptor anew makes an edge. A write would do too, but see PrivateFd::use.
void Poller::wake_up() { watch(always_ready_, kWakeUpTag); }

}  // namespace coshim
