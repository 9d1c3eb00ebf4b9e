// Whether a client's request is in. It only peeks, so the program reads from the kernel as it always did.
#pragma once

#include <string_view>

#include "shim/queue/common/request.h"

namespace coshim::queue {

// A client with this much unread is ready, whatever more it has to send.
inline constexpr size_t kMostHeldBytes = 256 << 10;

// The first bytes of what is unread. They last until the next call. If there are none, `result` says why.
std::string_view peek(int fd, size_t most, long* result = nullptr);

class Readiness {
 public:
  Readiness(int fd, bool is_tcp, bool expects_http) : fd_(fd), is_tcp_(is_tcp), expects_http_(expects_http) {}
  Readiness(const Readiness&) = delete;
  ~Readiness();

  // Takes what poll has said of kEvents. True if the request is whole, or no more of it can come unread.
  bool update(int events);
  // The same at the cost of one peek, which takes the error of a client that has reset before sending
  // anything.
  bool update_at_once(int& error);
  // Whether poll will say nothing until there is news. Otherwise only an edge or a timer can be waited for.
  bool can_poll() const { return is_tcp_ || unread_ == 0; }

  size_t unread() const { return unread_; }
  bool is_http() const { return need_.is_http; }

  static const short kEvents;

 private:
  bool has_grown_whole();
  bool look_further();

  const int fd_;
  const bool is_tcp_;
  const bool expects_http_;
  int low_water_mark_ = 0;  // the socket's own, once it has been changed
  size_t unread_ = 0;
  RequestSize need_;
};

}  // namespace coshim::queue
