#include "shim/overlap/socket_waits.h"

#include <fcntl.h>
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

  // Whether it is for plain bytes, and for all of them.
  bool takes_all() const {
    constexpr int kHarmless = MSG_NOSIGNAL | MSG_CMSG_CLOEXEC;
    return flags_index_ != 0 && (call_.get<int>(flags_index_) & ~kHarmless) == MSG_WAITALL &&
           message_.msg_controllen == 0;
  }

  long take_more(int fd, size_t done) {
    if (done == 0) return make_without_waiting();
    const iovec* part = message_.msg_iov;
    while (done >= part->iov_len) done -= part++->iov_len;
    return raw::call(SYS_recvfrom, fd, static_cast<char*>(part->iov_base) + done, part->iov_len - done,
                     MSG_DONTWAIT, nullptr, nullptr);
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

std::optional<long> read_all(io::Operation& operation, Read& read, int fd, size_t size) {
  size_t done = 0;
  while (done < size) {
    operation.begin_attempt();
    long count = read.take_more(fd, done);
    if (count == -EAGAIN && (count = operation.wait(WaitReason::kRead)) == 0) continue;
    if (count == -kCannotWait && done == 0) return std::nullopt;
    if (count <= 0 && done == 0) return count;
    operation.note_late_error(count);
    if (count <= 0) break;
    done += count;
  }
  return done;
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
  if (size.value_or(0) != 0 && read.takes_all()) return read_all(operation, read, fd, size.value_or(0));
  const bool needs_all = operation.kind() == io::Kind::kTcp && read.peeks_at_all();
  long outcome = 0;
  while (outcome == 0) {
    operation.begin_attempt();
    if (!size || is_ready(fd, *size, needs_all)) return std::nullopt;
    outcome = operation.wait(WaitReason::kRead);
  }
  if (outcome == -kCannotWait) return std::nullopt;
  // Linux returns the little that has come, in place of EAGAIN or EINTR.
  const long count = read.make_without_waiting();
  return count == -EAGAIN ? outcome : count;
}

std::optional<long> connect_when_room(Connection& self, const Call& call) {
  const int fd = call.get<int>(0);
  const io::DescriptorRef socket = io::DescriptorTable::find(call.number == SYS_connect ? fd : -1);
  if (!socket || socket->kind != io::Kind::kUnixStream) return std::nullopt;
  const Deadline deadline = Deadline::after(socket->timeout(io::Direction::kOut));
  const long flags = raw::call(SYS_fcntl, fd, F_GETFL);
  for (Nanoseconds pause = kMillisecond;; pause = std::min(2 * pause, 32 * kMillisecond)) {
    raw::call(SYS_fcntl, fd, F_SETFL, flags | O_NONBLOCK);
    const long result = call.make();
    raw::call(SYS_fcntl, fd, F_SETFL, flags);
    if (result != -EAGAIN || (deadline.is_set() && deadline.remaining() == 0)) return result;
    if (self.is_signalled(WaitReason::kWrite))
      return deadline.is_set() ? -kRestartUnlessHandled : -kRestartIfAllowed;
    self.arm();
    self.park(WaitReason::kConnect, fd, Deadline::after(pause));
  }
}

// Lingering for no time is how a program asks for a reset.
bool lingers(int fd) {
  linger option{};
  socklen_t size = sizeof option;
  raw::call(SYS_getsockopt, fd, SOL_SOCKET, SO_LINGER, &option, &size);
  return option.l_onoff != 0 && option.l_linger != 0;
}

void stop_lingering(int fd) {
  const linger off = {0, 0};
  if (lingers(fd)) raw::call(SYS_setsockopt, fd, SOL_SOCKET, SO_LINGER, &off, sizeof off);
}

}  // namespace coshim::overlap
