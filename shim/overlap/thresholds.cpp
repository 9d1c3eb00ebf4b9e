#include "shim/overlap/thresholds.h"

#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <climits>
#include <span>

#include "shim/io/operation.h"

namespace coshim::overlap {
namespace {

// Any of the four calls, as a recvmsg.
class Read {
 public:
  explicit Read(const Call& call) : call_(call), only_{call.get<void*>(1), call.get<size_t>(2)} {
    message_.msg_iov = call.number == SYS_readv ? call.get<iovec*>(1) : &only_;
    message_.msg_iovlen = call.number == SYS_readv ? call.get<size_t>(2) : 1;
    if (call.number == SYS_recvmsg) message_ = *call.get<msghdr*>(1);
    if (call.number == SYS_recvmsg) flags_index_ = 2;
    if (call.number == SYS_recvfrom) flags_index_ = 3;
  }

  bool peeks_at_all() const {
    constexpr int kBoth = MSG_PEEK | MSG_WAITALL;
    return flags_index_ != 0 && (call_.get<int>(flags_index_) & kBoth) == kBoth;
  }

  // Nothing for a list of buffers that the kernel will refuse.
  std::optional<size_t> size() const {
    if (message_.msg_iovlen > IOV_MAX || (!message_.msg_iov && message_.msg_iovlen != 0)) return std::nullopt;
    size_t total = 0;
    for (const iovec& part : std::span(message_.msg_iov, message_.msg_iovlen)) total += part.iov_len;
    return total;
  }

  long make_without_waiting() {
    if (flags_index_ == 0) return raw::call(SYS_recvmsg, call_.get<int>(0), &message_, MSG_DONTWAIT);
    return call_.with(flags_index_, call_.get<int>(flags_index_) | MSG_DONTWAIT).make();
  }

 private:
  const Call& call_;
  iovec only_;
  msghdr message_{};
  int flags_index_ = 0;
};

// poll respects TCP's mark, but a read that asks for less than the mark needs only what it asks for.
bool is_ready(int fd, size_t size, bool needs_all) {
  int queued = 0;
  if (raw::call(SYS_ioctl, fd, FIONREAD, &queued) != 0) return true;
  if (queued > 0 && static_cast<size_t>(queued) >= size) return true;
  pollfd question = {fd, static_cast<short>(needs_all ? POLLRDHUP | POLLPRI : POLLIN), 0};
  timespec at_once{};
  long count = -EINTR;
  while (count == -EINTR) count = raw::call(SYS_ppoll, &question, 1, &at_once, nullptr, 0);
  return count != 0;
}

}  // namespace

std::optional<long> wait_before_reading(Connection& self, const Call& call) {
  const long number = call.number;
  if (number != SYS_read && number != SYS_readv && number != SYS_recvfrom && number != SYS_recvmsg)
    return std::nullopt;
  const int fd = call.get<int>(0);
  io::Operation operation(self, fd, io::Direction::kIn);
  if (!io::is_stream(operation.kind()) || operation.descriptor->is_nonblocking()) return std::nullopt;
  Read read(call);
  const std::optional<size_t> size = read.size();
  const bool needs_all = operation.kind() == io::Kind::kTcp && read.peeks_at_all();
  long outcome = 0;
  while (outcome == 0) {
    operation.begin_attempt();
    if (!size || is_ready(fd, *size, needs_all)) return std::nullopt;
    outcome = operation.wait(WaitReason::kRead);
  }
  if (outcome == -io::kCannotWait) return std::nullopt;
  // Linux returns the little that has come, in place of EAGAIN or EINTR.
  const long count = read.make_without_waiting();
  return count == -EAGAIN ? outcome : count;
}

}  // namespace coshim::overlap
