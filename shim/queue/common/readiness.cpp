#include "shim/queue/common/readiness.h"

#include <algorithm>

#include "shim/queue/common/kernel.h"

namespace coshim::queue {
namespace {

constexpr size_t kUsualHeadBytes = 4096;
// Less than a sender can queue on a Unix socket with the default buffer, if it writes in large pieces.
constexpr size_t kMostHeldLocalBytes = 64 << 10;

}  // namespace

const short Readiness::kEvents = POLLIN | POLLPRI | POLLRDHUP;

std::string_view peek(int fd, size_t most, long* result) {
  static char buffer[kMostHeldBytes];
  const long count = kernel::call(SYS_recvfrom, fd, buffer, std::min(most, sizeof buffer),
                                  MSG_PEEK | MSG_DONTWAIT, nullptr, nullptr);
  if (result) *result = count;
  return {buffer, static_cast<size_t>(std::max(count, 0L))};
}

Readiness::~Readiness() {
  if (low_water_mark_ != 0) kernel::set_option(fd_, SO_RCVLOWAT, low_water_mark_);
}

bool Readiness::has_grown_whole() {
  const size_t before = unread_;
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

bool Readiness::look_further() {
  if (has_grown_whole()) return true;
  if (!is_tcp_) return false;
  if (low_water_mark_ == 0) low_water_mark_ = kernel::option<int>(fd_, SOL_SOCKET, SO_RCVLOWAT);
  kernel::set_option(fd_, SO_RCVLOWAT, static_cast<int>(unread_ + 1));
  return false;
}

bool Readiness::update_at_once(int& error) {
  long result = 0;
  const std::string_view start = peek(fd_, kUsualHeadBytes, &result);
  if (result == -EAGAIN) return false;
  error = -std::min(result, 0L);
  need_ = measure_request(start, expects_http_);
  return result <= 0 || need_.bytes <= start.size() || look_further();
}

bool Readiness::update(int events) {
  int no_error = 0;
  if (events != POLLIN) return events != 0;
  return unread_ == 0 ? update_at_once(no_error) || unread_ == 0 : look_further();
}

}  // namespace coshim::queue
