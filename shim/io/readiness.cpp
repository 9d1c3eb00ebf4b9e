#include "shim/io/readiness.h"

#include <sys/ioctl.h>

#include <algorithm>
#include <span>

namespace coshim::io {
namespace {

size_t bytes_asked_by(const Call& call) {
  if (call.number == SYS_read || call.number == SYS_recvfrom) return call.get<size_t>(2);
  const bool is_message = call.number == SYS_recvmsg;
  const auto* message = call.get<const msghdr*>(1);
  const std::span parts(is_message ? message->msg_iov : call.get<const iovec*>(1),
                        is_message ? message->msg_iovlen : call.get<size_t>(2));
  size_t total = 0;
  for (const iovec& part : parts) total += part.iov_len;
  return total;
}

}  // namespace

int receive_flags(const Call& call) {
  return call.number == SYS_recvmsg ? call.get<int>(2) : call.number == SYS_recvfrom ? call.get<int>(3) : 0;
}

bool has_enough_for(const Call& call) {
  // More than this may never fit the socket's buffer at once.
  constexpr size_t kSurelyFits = size_t{32} << 10;
  const int fd = call.get<int>(0);
  if (events_of(fd, POLLRDHUP) != 0) return true;
  int held = 0;
  raw::call(SYS_ioctl, fd, FIONREAD, &held);
  const int mark = std::max(socket_option<int>(fd, SO_RCVLOWAT), 1);
  const size_t enough = receive_flags(call) & MSG_WAITALL ? kSurelyFits : std::min<size_t>(mark, kSurelyFits);
  return static_cast<size_t>(held) >= std::min(bytes_asked_by(call), enough);
}

}  // namespace coshim::io
