#include "shim/io/operation.h"

#include <poll.h>

#include "core/environment.h"

namespace coshim::io {

long Operation::wait(WaitReason reason, uint32_t extra_events) {
  // A timeout or a signal counts only after one more attempt: data may have come that no loop has seen.
  if (ended_by_ == Wake::kTimeout) return -EAGAIN;
  if (ended_by_ == Wake::kInterrupt && self_.is_signalled(reason)) {
    // signal(7): a socket with a timeout fails even under SA_RESTART.
    return deadline_ == kNever ? -kRestartIfAllowed : -kRestartUnlessHandled;
  }
  if (!has_waited_) {
    if (descriptor->is_nonblocking()) return -EAGAIN;
    deadline_ = Deadline::after(descriptor->timeout(direction_)).time;
    has_waited_ = true;
  }
  const uint32_t events = direction_ == Direction::kIn ? Channel::kReadable : Channel::kWritable;
  if (descriptor->watch(self_.environment().poller(), events) != 0) return -kCannotWait;
  ended_by_ =
      descriptor->channel.wait(self_, self_.waiter, events | extra_events, seen_, reason, fd_, {deadline_});
  return self_.is_recalled ? -kRestartAlways : 0;
}

long Operation::wait_until_ready(WaitReason reason, uint32_t extra_events) {
  for (;;) {
    begin_attempt();
    const long ready = use([&](int fd) {
      pollfd question = {fd, static_cast<short>(direction_ == Direction::kIn ? POLLIN : POLLOUT), 0};
      timespec at_once{};
      return fd < 0 ? 1 : raw::call(SYS_ppoll, &question, 1, &at_once, nullptr, 0);
    });
    if (ready == -EINTR) continue;
    if (ready != 0) return 0;
    if (const long result = wait(reason, extra_events)) return result;
  }
}

void Operation::note_late_error(long error) {
  if (error == -EPIPE) self_.met_broken_pipe = true;
  if (error == -ECONNRESET || error == -ETIMEDOUT || error == -EHOSTUNREACH) descriptor->keep_error(error);
}

long Operation::in_kernel(const Call& call, Blocks blocks, int index) {
  if (!has_waited_ && kind() == Kind::kOther) descriptor = {};
  return use([&](int fd) { return self_.kernel_call(call.with(index, fd), blocks); });
}

}  // namespace coshim::io
