#include "shim/queue/readiness.h"

#include <algorithm>

#include "shim/queue/kernel.h"

namespace coshim::queue {
namespace {

constexpr size_t kUsualHeadBytes = 4096;
// Less than a sender can queue on a Unix socket with the default buffer, if it writes in large pieces.
constexpr size_t kMostHeldLocalBytes = 64 << 10;

}  // namespace

const short Readiness::kEvents = POLLIN | POLLPRI | POLLRDHUP;

std::string_view peek(int fd, size_t most) {
  static char buffer[kMostHeldBytes];
  const long count = kernel::call(SYS_recvfrom, fd, buffer, std::min(most, sizeof buffer),
                                  MSG_PEEK | MSG_DONTWAIT, nullptr, nullptr);
  return {buffer, static_cast<size_t>(std::max(count, 0L))};
}

Readiness::~Readiness() {
  if (low_water_mark_ != 0) kernel::set_option(fd_, SO_RCVLOWAT, low_water_mark_);
}

bool Readiness::is_whole() {
  const size_t before = unread_;
  if (before == 0) {
    const std::string_view start = peek(fd_, kUsualHeadBytes);
    need_ = measure_request(start, expects_http_);
    if (need_.bytes <= start.size()) return true;
  }
  unread_ = kernel::unread_bytes(fd_);
  // tcp_epollin_ready: TCP reports less than the low-water mark when its buffer can take no more.
  if (unread_ == before) return can_poll();
  if (unread_ >= (is_tcp_ ? kMostHeldBytes : kMostHeldLocalBytes)) return true;
  if (need_.is_final) return need_.bytes <= unread_;
  // A peek stops at passed descriptors.
  const std::string_view start = peek(fd_, unread_);
  need_ = measure_request(start, expects_http_);
  return need_.bytes <= unread_ || start.size() < unread_;
}

// A peek would take a reset's error from the socket, which is why poll is asked first.
bool Readiness::update(int events) {
  if (events != POLLIN) return events != 0;
  if (is_whole()) return true;
  if (!is_tcp_) return false;
  if (low_water_mark_ == 0) low_water_mark_ = kernel::option<int>(fd_, SOL_SOCKET, SO_RCVLOWAT);
  kernel::set_option(fd_, SO_RCVLOWAT, static_cast<int>(unread_ + 1));
  return false;
}

}  // namespace coshim::queue
