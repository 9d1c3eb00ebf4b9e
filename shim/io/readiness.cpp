#include "shim/io/readiness.h"

#include <sys/ioctl.h>

#include <algorithm>

#include "shim/io/buffers.h"

namespace coshim::io {

struct stat64 status_of(int fd) {
#ifdef SYS_fstat64
  constexpr long kStatus = SYS_fstat64;
#else
  constexpr long kStatus = SYS_fstat;
#endif
  struct stat64 status {};
  raw::call(kStatus, fd, &status);
  return status;
}

bool has_enough_for(const Call& call) {
  // More than this may never fit the socket's buffer at once.
  constexpr size_t kSurelyFits = size_t{32} << 10;
  const int fd = call.get<int>(0);
  const int events = events_of(fd, POLLIN | POLLPRI | POLLRDHUP);
  if (events & ~POLLIN) return true;
  int queued = 0;
  raw::call(SYS_ioctl, fd, FIONREAD, &queued);
  const bool needs_all = flags_of(call) & MSG_WAITALL;
  const size_t mark = needs_all ? SIZE_MAX : std::max(socket_option<int>(fd, SO_RCVLOWAT), 1);
  if (static_cast<size_t>(queued) >= std::min(Buffers(call).size(), mark)) return true;
  // Poll respects TCP's mark. A peek makes no room, so it can only wait.
  return static_cast<size_t>(queued) >= kSurelyFits && events != 0 &&
         !(needs_all && (flags_of(call) & MSG_PEEK));
}

}  // namespace coshim::io
