#include "shim/queue/wait.h"

#include <fcntl.h>

#include <algorithm>
#include <charconv>
#include <climits>
#include <cstring>
#include <span>

#include "core/message.h"
#include "shim/io/pointers.h"
#include "shim/status/text_file.h"
#include "shim/syscalls/table.h"

namespace coshim::queue {
namespace {

using io::is_writable;

// How a descriptor is registered in an epoll set. With no events, it is not.
struct Registration {
  int set = -1;
  int fd = -1;
  epoll_event event{};
};

constinit Registration registrations[16];
size_t next_registration = 0;

Registration* find_registration(int set, int fd) {
  auto* found =
      std::ranges::find_if(registrations, [&](auto& each) { return each.set == set && each.fd == fd; });
  return found != std::end(registrations) ? found : nullptr;
}

Registration& add_registration(int set, int fd) {
  return registrations[next_registration++ % std::size(registrations)] = {set, fd};
}

// Calls visit(fd, event) for each line like "tfd: 5 events: 19 data: 5".
template <class Visitor>
void visit_epoll_set(int set, Visitor visit) {
  TextFile entries(Line("/proc/self/fdinfo/", set).c_str());
  while (auto line = entries.next_line()) {
    const auto next_number = [&](int base) {
      uint64_t number = 0;
      line->remove_prefix(std::min(line->find_first_not_of(' ', line->find(':') + 1), line->size()));
      std::from_chars(line->begin(), line->end(), number, base);
      return number;
    };
    if (!line->starts_with("tfd:")) continue;
    const int fd = next_number(10);
    const uint32_t events = next_number(16);
    visit(fd, epoll_event{events, {.u64 = next_number(16)}});
  }
}

// The listener was registered before the first accept, when nothing was watching, so the kernel is asked.
const epoll_event& registration_of(int set, int fd) {
  if (const Registration* known = find_registration(set, fd)) return known->event;
  Registration& fresh = add_registration(set, fd);
  visit_epoll_set(set, [&](int each, const epoll_event& event) {
    if (each == fd) fresh.event = event;
  });
  return fresh.event;
}

// Interpreters add one to every wait, so that a signal can end it.
bool stands_for_signals(int fd) {
  if (kernel::is_blocking(fd) || kernel::call(SYS_fcntl, fd, F_GETFD) != FD_CLOEXEC) return false;
  char target[32] = {};
  kernel::call(SYS_readlinkat, AT_FDCWD, Line("/proc/self/fd/", fd).c_str(), target, sizeof target - 1);
  return std::strcmp(target, "anon_inode:[eventfd]") == 0 ||
         std::strcmp(target, "anon_inode:[signalfd]") == 0;
}

}  // namespace

void Wait::note_epoll_ctl(const Call& call) {
  Registration* known = find_registration(call.get<int>(0), call.get<int>(2));
  if (!known) known = &add_registration(call.get<int>(0), call.get<int>(2));
  known->event = call.get<int>(1) == EPOLL_CTL_DEL ? epoll_event{} : *call.get<epoll_event*>(3);
}

void Wait::note_closed(int fd) {
  for (Registration& each : std::span(registrations, std::min(next_registration, std::size(registrations)))) {
    if (each.set == fd || each.fd == fd) each = {};
  }
}

Wait::Wait(const Call& call) : call_(call) {
  if (call.number == nr::poll || call.number == SYS_ppoll) {
    family_ = Family::kPoll;
    size_ = call.get<int>(1);
    timeout_index_ = 2;
    is_valid_ = size_ >= 0 && is_writable(call.get<void*>(0), size_ * sizeof(pollfd));
  } else if (call.number == nr::select || call.number == SYS_pselect6) {
    family_ = Family::kSelect;
    size_ = call.get<int>(0);
    timeout_index_ = 4;
    is_valid_ = size_ >= 0 && size_ <= FD_SETSIZE;
    for (int i = 0; i < 3 && is_valid_; ++i) {
      void* set = call.get<void*>(1 + i);
      is_valid_ = !set || is_writable(set, set_bytes());
      if (is_valid_)
        set ? std::memcpy(&asked_[i], set, set_bytes()) : std::memset(&asked_[i], 0, set_bytes());
    }
  } else {
    family_ = Family::kEpoll;
    size_ = call.get<int>(2);
    timeout_index_ = 3;
    is_valid_ = true;
  }
  is_valid_ = is_valid_ && read_timeout() && read_mask();
  deadline_ = Deadline::after(timeout_);
}

bool Wait::read_timeout() {
  if (call_.number == nr::poll || call_.number == nr::epoll_wait || call_.number == SYS_epoll_pwait) {
    if (call_.get<int>(timeout_index_) >= 0) timeout_ = call_.get<int>(timeout_index_) * kMillisecond;
    return true;
  }
  auto* given = call_.get<timespec*>(timeout_index_);
  if (!given) return true;
  if (!is_writable(given, sizeof *given) || !is_valid(*given)) return false;
  timeout_ = to_nanoseconds(given->tv_sec, given->tv_nsec * (call_.number == nr::select ? kMicrosecond : 1));
  return true;
}

bool Wait::read_mask() {
  if (call_.number == SYS_ppoll) mask_ = call_.get<SignalSet*>(3);
  if (call_.number == SYS_epoll_pwait || call_.number == SYS_epoll_pwait2) mask_ = call_.get<SignalSet*>(4);
  if (auto* const* pair = call_.get<SignalSet**>(5); call_.number == SYS_pselect6 && pair) {
    if (!io::is_readable(pair, sizeof(void*))) return false;
    mask_ = *pair;
  }
  return !mask_ || io::is_readable(mask_, sizeof *mask_);
}

int Wait::asks(int fd) const {
  if (fd < 0) return 0;
  if (family_ == Family::kEpoll) return registration_of(call_.get<int>(0), fd).events & (POLLIN | POLLOUT);
  if (family_ == Family::kSelect) return is_in(&asked_[0], fd) * POLLIN | is_in(&asked_[1], fd) * POLLOUT;
  int events = 0;
  for (const pollfd& entry : std::span(call_.get<pollfd*>(0), size_))
    events |= entry.fd == fd ? entry.events : 0;
  return (events & (POLLIN | POLLRDNORM) ? POLLIN : 0) | (events & (POLLOUT | POLLWRNORM) ? POLLOUT : 0);
}

bool Wait::is_level(int fd) const {
  return !is_epoll() || !(registration_of(call_.get<int>(0), fd).events & (EPOLLET | EPOLLONESHOT));
}

bool Wait::asks_beyond(int fd) const {
  bool has_other = false;
  const auto note = [&](int each, auto...) {
    has_other = has_other || (each >= 0 && each != fd && !stands_for_signals(each));
  };
  if (family_ == Family::kEpoll) visit_epoll_set(call_.get<int>(0), note);
  for (int i = 0; i < size_ && family_ != Family::kEpoll; ++i)
    note(family_ == Family::kPoll ? call_.get<pollfd*>(0)[i].fd : asks(i) != 0 ? i : -1);
  return has_other;
}

long Wait::watch_with(int other, Nanoseconds timeout) const {
  // The program asks about a number that was not open.
  if (is_epoll() ? other == call_.get<int>(0) : asks(other) != 0) return -EBADF;
  timespec span = to_timespec(timeout);
  timespec* const limit = timeout == kNever ? nullptr : &span;
  if (family_ == Family::kSelect) {
    if (other >= FD_SETSIZE) return -EBADF;
    fd_set sets[3] = {};
    for (int i = 0; i < 3; ++i) {
      for (int fd = 0; fd < size_; ++fd) {
        if (is_in(&asked_[i], fd)) FD_SET(fd, &sets[i]);
      }
    }
    if (other >= 0) FD_SET(other, &sets[0]);
    return raw::call(SYS_pselect6, std::max(size_, other + 1), &sets[0], &sets[1], &sets[2], limit, nullptr);
  }
  pollfd entries[64] = {{other, POLLIN, 0}, {call_.get<int>(0), POLLIN, 0}};
  if (!is_epoll() && size_ >= std::ssize(entries)) return -EBADF;
  if (!is_epoll()) std::copy_n(call_.get<pollfd*>(0), size_, entries + 1);
  return raw::call(SYS_ppoll, entries, 1 + (is_epoll() ? 1 : size_), limit, nullptr, 0);
}

void Wait::restore_sets() {
  for (int i = 0; i < 3 && family_ == Family::kSelect; ++i) {
    if (void* set = call_.get<void*>(1 + i)) std::memcpy(set, &asked_[i], set_bytes());
  }
}

long Wait::make(Nanoseconds timeout) {
  timespec span = to_timespec(timeout);
  Call call = call_.with(timeout_index_, timeout == kNever ? nullptr : &span);
  if (call.number == nr::poll) call = Call::of(SYS_ppoll, call.arguments[0], size_, call.arguments[2]);
  if (call.number == nr::select) (call = call.with(5, nullptr)).number = SYS_pselect6;
  if (call.number == nr::epoll_wait || call.number == SYS_epoll_pwait)
    call = call.with(3, timeout == kNever ? -1 : (timeout + kMillisecond - 1) / kMillisecond);
  restore_sets();
  return count_ = kernel::make_cancellable(call);
}

epoll_event* Wait::find_event(int fd) const {
  const uint64_t data = registration_of(call_.get<int>(0), fd).data.u64;
  const std::span events(call_.get<epoll_event*>(1), count_);
  const auto found = std::ranges::find_if(events, [&](epoll_event& each) { return each.data.u64 == data; });
  return found != events.end() ? &*found : nullptr;
}

bool Wait::reports_input(int fd) const {
  if (family_ == Family::kSelect) return is_in(call_.get<fd_set*>(1), fd);
  // Another descriptor may have the same data.
  if (family_ == Family::kEpoll) return find_event(fd) && kernel::poll(fd, POLLIN) == POLLIN;
  return std::ranges::any_of(std::span(call_.get<pollfd*>(0), size_), [&](const pollfd& entry) {
    return entry.fd == fd && entry.revents != 0 && (entry.revents & ~(POLLIN | POLLRDNORM)) == 0;
  });
}

void Wait::report(int fd, int event, bool is_ready) {
  if (family_ == Family::kSelect) {
    auto* set = call_.get<fd_set*>(event == POLLIN ? 1 : 2);
    count_ += is_ready - is_in(set, fd);
    is_ready ? FD_SET(fd, set) : FD_CLR(fd, set);
  } else if (family_ == Family::kPoll) {
    const int bits = event == POLLIN ? POLLIN | POLLRDNORM : POLLOUT | POLLWRNORM;
    for (pollfd& entry : std::span(call_.get<pollfd*>(0), size_)) {
      if (entry.fd != fd) continue;
      count_ -= entry.revents != 0;
      entry.revents = (entry.revents & ~bits) | (is_ready ? entry.events & bits : 0);
      count_ += entry.revents != 0;
    }
  } else {
    auto* events = call_.get<epoll_event*>(1);
    epoll_event registered = registration_of(call_.get<int>(0), fd);
    epoll_event* found = find_event(fd);
    if (is_ready && !found && is_level(fd) && count_ < size_ && is_writable(events + count_, sizeof *events))
      *(found = events + count_++) = {0, registered.data};
    if (is_ready && found) found->events |= event;
    if (is_ready || !found) return;
    *found = events[--count_];
    // The event has used up an edge or a shot that the program never saw.
    // An exclusive entry cannot be modified.
    if (!is_level(fd) && kernel::call(SYS_epoll_ctl, call_.get<int>(0), EPOLL_CTL_DEL, fd, nullptr) == 0)
      kernel::call(SYS_epoll_ctl, call_.get<int>(0), EPOLL_CTL_ADD, fd, &registered);
  }
}

long Wait::answer_only(int fd) {
  count_ = 0;
  if (family_ == Family::kEpoll) {
    *call_.get<epoll_event*>(1) = {EPOLLIN, registration_of(call_.get<int>(0), fd).data};
    return 1;
  }
  for (int i = 0; i < 3 && family_ == Family::kSelect; ++i) {
    if (void* set = call_.get<void*>(1 + i)) std::memset(set, 0, set_bytes());
  }
  for (int i = 0; i < size_ && family_ == Family::kPoll; ++i) call_.get<pollfd*>(0)[i].revents = 0;
  report(fd, POLLIN, true);
  return count_;
}

long Wait::finish(long result) {
  // select(2): a failure leaves the sets as they were, and Python tries again with them.
  if (result < 0) restore_sets();
  if (timeout_ != kNever && family_ != Family::kEpoll && call_.number != nr::poll) {
    timespec left = to_timespec(result == 0 ? 0 : remaining());
    if (call_.number == nr::select) left.tv_nsec /= kMicrosecond;
    *call_.get<timespec*>(timeout_index_) = left;
  }
  return result;
}

}  // namespace coshim::queue
