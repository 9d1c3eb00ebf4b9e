#include "shim/queue/client.h"

#include <sys/time.h>

#include <algorithm>

#include "shim/queue/common/readiness.h"

namespace coshim::queue {
namespace {

// A read that did not have to wait is a hint: an event loop may try one too. An unseen read counts for more.
constexpr uint8_t kEnoughHints = 8;
constexpr uint8_t kHintsInStream = 2;
constexpr uint8_t kConnectionsToForget = 8;
constexpr size_t kLongestFirstLine = 1024;
constexpr uint8_t kMostInconclusive = 64;

}  // namespace

void Client::begin(Listener& listener, const Arrival& arrival, bool may_buffer) {
  listener_ = &listener;
  fds_[0] = arrival.fd;
  inode_ = listener.holds() ? 0 : kernel::inode_of(arrival.fd);
  silent_for_ = arrival.silent_for;
  unread_when_silent_ = arrival.unread;
  had_alarm_ = silent_for_ != 0 && kernel::time_to_alarm() != kNever;
  // A program that reads after its reply would have to wait for the reader then, and may be timing it.
  may_buffer_ = may_buffer && listener.holds() && listener.since_read_after_reply >= kConnectionsToForget;
  ordinary_fd_ = may_buffer_ && silent_for_ == 0 && arrival.error == 0 ? arrival.fd : -1;
  backlog_.keep_error(arrival.error);
  has_input_ = has_waited_ = has_waited_for_others_ = has_stream_ = is_greeted_ = is_shut_down_ = false;
  is_handed_on_ = has_awaited_child_ = has_output_ = is_reading_ = false;
}

void Client::forget() {
  backlog_.reset();
  listener_ = nullptr;
  ordinary_fd_ = -1;
  std::ranges::fill(fds_, -1);
}

void Client::judge(bool is_left_open) {
  Listener& listener = *listener_;
  forget();
  uint8_t& since = listener.since_read_after_reply;
  since = has_output_ && is_reading_ ? 0 : since + (since != UINT8_MAX);
  const auto if_serial = [&](const char* why) { return is_handed_on_ ? nullptr : why; };
  if (is_left_open && !is_shut_down_) {
    if (!listener.holds())
      listener.leave_alone(has_waited_ ? if_serial("it keeps a client open while it takes the next")
                                       : nullptr);
  } else if (is_greeted_) {
    listener.leave_alone(if_serial("it greets its clients"));
  } else if (has_waited_for_others_) {
    listener.leave_alone(if_serial("it waits for other descriptors along with its client"));
  } else if (has_waited_) {
    listener.is_seen_to_wait = true;
    listener.start_holding(!is_handed_on_);
  } else if (listener.holds()) {
  } else if (has_input_ || has_stream_) {
    listener.hints += has_stream_ ? kHintsInStream : 1;
    if (listener.hints >= kEnoughHints)
      listener.start_holding((has_stream_ || !listener.is_polled) && !is_handed_on_);
  } else if (has_awaited_child_) {
    listener.leave_alone("a child process reads from the client");
  } else if (++listener.inconclusive == kMostInconclusive) {
    listener.leave_alone();
  }
}

// A stream or another thread may have closed it unseen.
void Client::end(bool is_multiplexed) {
  if (!listener_) return;
  backlog_.finish();
  if (is_multiplexed) listener_->leave_alone();
  judge(inode_ == 0 || std::ranges::any_of(fds_, [&](int fd) { return kernel::inode_of(fd) == inode_; }));
}

int Client::find_in(const Wait& wait) const {
  const int* found = std::ranges::find_if(fds_, [&](int fd) { return wait.asks(fd) != 0; });
  return found != std::end(fds_) ? *found : -1;
}

void Client::note_input(int fd, bool is_wait) {
  if (silent_for_ != 0 && !has_input_ && kernel::unread_bytes(fd) != unread_when_silent_) silent_for_ = 0;
  has_waited_ |= is_wait;
  has_input_ = is_reading_ = true;
  is_handed_on_ = false;
}

void Client::note_output() {
  silent_for_ = 0;
  has_output_ = true;
  is_reading_ = false;
  is_greeted_ |= !has_input_ && !has_stream_ && !has_awaited_child_;
  is_handed_on_ = false;
}

// A client that has sat through the program's timeout in the helper does not make the others do so again.
bool Client::has_timed_out(Nanoseconds timeout) {
  const Nanoseconds spent = std::exchange(silent_for_, 0);
  if (timeout <= spent) return silent_for_ = spent - timeout, true;
  if (had_alarm_ || kernel::time_to_alarm() > spent) return false;
  itimerval timer{};
  kernel::call(SYS_getitimer, ITIMER_REAL, &timer);
  timer.it_value = {0, 10'000};  // Long enough for the call to have blocked.
  kernel::call(SYS_setitimer, ITIMER_REAL, &timer, nullptr);
  return false;
}

std::optional<long> Client::read(int fd, int flags) {
  const auto may_block = [&] { return !(flags & MSG_DONTWAIT) && kernel::is_blocking(fd); };
  if (!listener_->holds() && !listener_->expects_http && !has_output_ && kernel::unread_bytes(fd) != 0)
    listener_->expects_http = measure_request(peek(fd, kLongestFirstLine), false).is_http;
  note_input(fd, !listener_->holds() && !has_waited_ && may_block());
  if ((backlog_.is_open() || silent_for_ != 0) && kernel::unread_bytes(fd) == 0) [[unlikely]] {
    if (backlog_.is_open() && backlog_.finish_as_write(may_block()) == -EINTR && may_block()) return -EINTR;
    if (kernel::poll(fd, POLLIN) == 0 && may_block() && has_timed_out(kernel::timeout_of(fd, SO_RCVTIMEO)))
      return -EAGAIN;
  }
  const long error = backlog_.has_error() && kernel::unread_bytes(fd) == 0 ? backlog_.take_error() : 0;
  return error != 0 ? std::optional(error) : std::nullopt;
}

std::optional<long> Client::write(const Call& call, std::optional<long> first_try) {
  note_output();
  ordinary_fd_ = -1;
  if (!may_buffer_) return backlog_.has_error() ? std::optional(backlog_.take_error()) : std::nullopt;
  return backlog_.write(*listener_, call, first_try);
}

std::optional<long> Client::wait(int fd, Wait& wait) {
  if (wait.asks(fd) & POLLOUT) {
    ordinary_fd_ = -1;
    return may_buffer_ ? backlog_.wait_for_room(*listener_, fd, wait) : std::nullopt;
  }
  if (wait.timeout() == 0) return std::nullopt;
  if (!listener_->holds() && !has_waited_) has_waited_for_others_ |= wait.asks_beyond(fd);
  note_input(fd, true);
  if (!backlog_.is_open() && silent_for_ == 0) return std::nullopt;
  if (wait.make(0) != 0) return wait.finish(wait.count());
  if (backlog_.is_open() && backlog_.finish_as_write(kernel::is_blocking(fd)) == -EINTR)
    return wait.finish(-EINTR);
  return wait.finish(has_timed_out(wait.timeout()) ? 0 : wait.make(wait.timeout()));
}

std::optional<long> Client::shut_down(const Call& call) {
  is_shut_down_ |= call.get<int>(1) != SHUT_RD;
  return backlog_.shut_down(*listener_, call);
}

void Client::add_duplicate(int fd) {
  int* free = std::ranges::find(fds_, -1);
  if (free == std::end(fds_)) return share(true);
  *free = fd;
}

void Client::before_close(int fd) {
  if (backlog_.is_link(fd)) backlog_.finish();
  if (!has(fd)) return;
  *std::ranges::find(fds_, fd) = ordinary_fd_ = -1;
  const int other = std::ranges::max(fds_);
  other < 0 ? judge(false) : backlog_.set_client(other);
}

void Client::before_other_write() {
  note_output();
  backlog_.finish();
}

void Client::share(bool is_with_stream) {
  backlog_.finish();
  may_buffer_ = false;
  ordinary_fd_ = -1;
  has_stream_ |= is_with_stream;
  has_used_streams |= is_with_stream;
}

}  // namespace coshim::queue
