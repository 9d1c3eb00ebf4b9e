#include "shim/io/operation.h"

#include <sys/socket.h>
#include <algorithm>

#include "shim/io/readiness.h"

namespace coshim::io {
namespace {

constexpr Nanoseconds kFirstRetry = 20 * kMillisecond;
constexpr int kMostRetryDoublings = 6;

}  // namespace

// A timeout or a signal counts only after one more attempt: data may have come that no loop has seen.
long Operation::outcome_of_last_wait(WaitReason reason) {
  if (is_presuming_ && ended_by_ != Wake::kEvent) {
    // Linux reads them as the call begins, so a change that is known to be later does not count.
    deadline_ = kNever;
    if (descriptor->changes == changes_before_ && !may_wait()) return -EAGAIN;
    is_presuming_ = false;
    wakes_early_ = true;
  }
  if (ended_by_ == Wake::kTimeout && !wakes_early_) return -EAGAIN;
  const bool may_be_signalfd = kind() == Kind::kEventFile;
  if (ended_by_ == Wake::kInterrupt && self_.is_signalled(may_be_signalfd ? reason : WaitReason::kNone)) {
    // signal(7): a socket with a timeout fails even under SA_RESTART.
    return deadline_ == kNever ? -kRestartIfAllowed : -kRestartUnlessHandled;
  }
  retries_ += ended_by_ == Wake::kTimeout && retries_ < kMostRetryDoublings;
  wakes_early_ = false;
  return 0;
}

bool Operation::allow_for_missing_events(Deadline& until) {
  const bool in = direction_ == Direction::kIn;
  // A half-close ends a blocked write on a full Unix socket without any event, so that is tried again.
  if (!in && kind() == Kind::kUnixStream) {
    until.time = std::min(deadline_, now() + (kFirstRetry << retries_));
    wakes_early_ = until.time != deadline_;
  }
  // After shutdown, a datagram socket ends a blocking read and still fails any other with EAGAIN.
  return !(in && kind() == Kind::kDatagram && descriptor->channel.is_irregular() &&
           (use([](int fd) { return events_of(fd, POLLRDHUP); }) & POLLRDHUP));
}

void Operation::pass_on() {
  if (descriptor && descriptor->channel.has_waiters_in_line())
    descriptor->channel.pass_on(self_.loop, direction_ == Direction::kIn ? EPOLLIN : EPOLLOUT);
}

void Operation::renew_timeout() {
  if (deadline_ == kNever) return;
  deadline_ = Deadline::after(descriptor->timeout(direction_)).time;
  if (ended_by_ == Wake::kTimeout) ended_by_ = Wake::kEvent;
}

bool Operation::is_ready() {
  begin_attempt();
  return use([this](int fd) {
    if (direction_ == Direction::kIn) return events_of(fd, POLLIN) != 0;
    return events_of(fd, POLLOUT) != 0 ||
           (kind() == Kind::kUnixStream &&
            raw::call(SYS_sendto, fd, "", 0, MSG_DONTWAIT | MSG_NOSIGNAL) == -EPIPE);
  });
}

long Operation::wait_until_ready(WaitReason reason) {
  while (!is_ready()) {
    if (const long result = wait(reason)) return result;
  }
  return 0;
}

void Operation::note_late_error(long error) {
  if (error == -EPIPE) self_.note_broken_pipe();
  if (kind() == Kind::kTcp && (error == -ECONNRESET || error == -ETIMEDOUT || error == -EHOSTUNREACH))
    descriptor->keep_error(error);
}

long Operation::in_kernel(const Call& call, Blocks blocks, int index) {
  if (!descriptor && PrivateFd::is_private(fd_)) return -EBADF;
  if (!has_waited_ && kind() == Kind::kOther) descriptor = {};
  return use([&](int fd) { return self_.kernel_call(call.with(index, fd), blocks); });
}

}  // namespace coshim::io
