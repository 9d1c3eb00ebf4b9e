// Calls that make, copy, change and close descriptors. They keep the table true, and they keep the
// runtime's own descriptors out of the program's reach.
#include <fcntl.h>
#include <linux/close_range.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <optional>

#include "core/environment.h"
#include "shim/io/catch_up.h"
#include "shim/io/dispatch.h"
#include "shim/io/presumption.h"
#include "shim/io/readiness.h"

namespace coshim::io {
namespace {

// O_NONBLOCK of a TCP socket that is known to have no other status flag.
std::optional<bool> known_flag(const Task& self, int fd) {
  const DescriptorRef socket =
      self.deferrer() && Deferred::may_peek ? DescriptorTable::find(fd) : DescriptorRef();
  if (!socket || socket->kind != Kind::kTcp || socket->deferred.is_ruled_out || !socket->is_callers_alone())
    return {};
  return socket->is_nonblocking();
}

void note_nonblocking(int fd, bool nonblocking) {
  const DescriptorRef descriptor = DescriptorTable::find(fd);
  if (descriptor) descriptor->note_nonblocking(nonblocking);
  if (!descriptor || !descriptor->is_exclusive()) end_presumptions();
}

// Closing a file that has just been sent should not keep the end of the connection out of the last segment.
void end_burst_for_close(Burst& burst, int fd) {
  if (burst.is_on(fd)) return burst.before_close(fd);
  if (Deferred::has_locked_file) return burst.end();
  burst.push_for_other();
  const DescriptorRef known = DescriptorTable::find(fd);
  if (known ? known->kind != Kind::kOther || known->is_terminal
            : burst.is_holding() && !S_ISREG(status_of(fd).st_mode))
    burst.end();
}

// The table has changed by now, so a signal must not put the call off.
long close_now(Task& self, const Call& call) {
  const long result = self.kernel_call(call);
  return is_restart(result) ? call.make() : result;
}

long close_all_but_private(Task& self, unsigned first, unsigned last) {
  long result = 0;
  for (uint64_t from = first; from <= last && result == 0;) {
    const uint64_t spared = static_cast<unsigned>(PrivateFd::first_from(from));
    if (spared > from)
      result = close_now(self, Call::of(SYS_close_range, from, std::min<uint64_t>(spared - 1, last), 0));
    from = spared + 1;
  }
  return result;
}

long close_and_forget(Task& self, unsigned first, unsigned last) {
  const unsigned end = std::min<uint64_t>(DescriptorTable::end(), uint64_t{last} + 1);
  for (unsigned fd = first; fd < end; ++fd) DescriptorTable::before_close(fd, self.environment().poller());
  const long result = close_all_but_private(self, first, last);
  for (unsigned fd = first; fd < end; ++fd) DescriptorTable::after_close(fd);
  return result;
}

// A mode with several threads has seen to CLOSE_RANGE_UNSHARE already.
long close_range_with(long (*close)(Task&, unsigned, unsigned), Task& self, const Call& call) {
  const auto first = call.get<unsigned>(0);
  const auto last = call.get<unsigned>(1);
  const unsigned flags = call.get<unsigned>(2) & ~CLOSE_RANGE_UNSHARE;
  return first > last || flags != 0 ? self.kernel_call(call.with(2, flags)) : close(self, first, last);
}

}  // namespace

long sys_socket(Task& self, const Call& call) {
  const long result = self.kernel_call(call);
  if (result < 0) return result;
  const int type = call.get<int>(1);
  const Kind kind = socket_kind(call.get<int>(0), type & ~(SOCK_NONBLOCK | SOCK_CLOEXEC), call.get<int>(2));
  if (call.number == SYS_socket) {
    DescriptorTable::add(result, kind, type & SOCK_NONBLOCK);
  } else {
    for (const int fd : std::span(call.get<int*>(3), 2)) DescriptorTable::add(fd, kind, type & SOCK_NONBLOCK);
  }
  return result;
}

long sys_close(Task& self, const Call& call) {
  const int fd = call.get<int>(0);
  if (PrivateFd::is_private(fd)) return -EBADF;
  if (self.deferrer()) end_burst_for_close(self.deferrer()->burst, fd);
  DescriptorTable::before_close(fd, self.environment().poller());
  const long result = close_now(self, call);
  DescriptorTable::after_close(fd);
  return result;
}

long sys_shutdown(Task& self, const Call& call) {
  const int fd = call.get<int>(0);
  if (!self.deferrer()) return self.kernel_call(call);
  Burst& burst = self.deferrer()->burst;
  const bool ends_output = call.get<int>(1) == SHUT_WR || call.get<int>(1) == SHUT_RDWR;
  ends_output ? burst.before_shutdown(fd) : burst.end();
  const long result = self.kernel_call(call);
  burst.end();
  return result;
}

long sys_close_range(Task& self, const Call& call) { return close_range_with(close_and_forget, self, call); }

long sys_in_other_table(Task& self, const Call& call) {
  if (call.number == SYS_close_range) return close_range_with(close_all_but_private, self, call);
  return call.number == SYS_close && PrivateFd::is_private(call.get<int>(0)) ? -EBADF
                                                                             : self.kernel_call(call);
}

long sys_dup(Task& self, const Call& call) {
  if (PrivateFd::is_private(call.get<int>(0))) return -EBADF;
  share(call.get<int>(0));
  return self.kernel_call(call);
}

// The process may be this one.
long sys_pidfd_getfd(Task& self, const Call& call) {
  share(call.get<int>(1));
  return self.kernel_call(call);
}

long sys_dup2(Task& self, const Call& call) {
  const int from = call.get<int>(0);
  const int to = call.get<int>(1);
  if (PrivateFd::is_private(from)) return -EBADF;
  const bool bad_flags = call.number == nr::dup3 && (call.get<int>(2) & ~O_CLOEXEC);
  if (from == to || bad_flags || raw::call(SYS_fcntl, from, F_GETFD) == -EBADF) return self.kernel_call(call);
  share(from);
  const long moved = PrivateFd::step_aside(to);
  if (moved < 0) return moved;
  DescriptorTable::before_close(to, self.environment().poller());
  const long result = close_now(self, call);
  if (moved && result < 0) raw::call(SYS_close, to);
  DescriptorTable::after_close(to);
  return result;
}

long sys_fcntl(Task& self, const Call& call) {
  const int fd = call.get<int>(0);
  const int command = call.get<int>(1);
  if (PrivateFd::is_private(fd)) return -EBADF;
  if (command == F_DUPFD || command == F_DUPFD_CLOEXEC) share(fd);
  if (const auto flag = command == F_GETFL ? known_flag(self, fd) : std::nullopt)
    return O_RDWR | (*flag ? O_NONBLOCK : 0);
  const long result = self.kernel_call(call);
  if (command == F_SETFL && result == 0) note_nonblocking(fd, call.get<int>(2) & O_NONBLOCK);
  return result;
}

long sys_ioctl(Task& self, const Call& call) {
  if (PrivateFd::is_private(call.get<int>(0))) return -EBADF;
  const auto flag = call.get<unsigned>(1) == FIONBIO ? known_flag(self, call.get<int>(0)) : std::nullopt;
  if (int wanted = 0; flag && copy_in(wanted, call.get<void*>(2)) && *flag == (wanted != 0)) return 0;
  const long result = self.kernel_call(call);
  if (call.get<unsigned>(1) == FIONBIO && result == 0)
    note_nonblocking(call.get<int>(0), *call.get<int*>(2) != 0);
  return result;
}

long sys_setsockopt(Task& self, const Call& call) {
  const long result = self.kernel_call(call);
  if (result != 0) return result;
  const int level = call.get<int>(1);
  const int name = call.get<int>(2);
  const bool is_mark = level == SOL_SOCKET && name == SO_RCVLOWAT;
  const bool is_timeout = level == SOL_SOCKET && (name == SO_RCVTIMEO_OLD || name == SO_RCVTIMEO_NEW ||
                                                  name == SO_SNDTIMEO_OLD || name == SO_SNDTIMEO_NEW);
  const DescriptorRef descriptor = DescriptorTable::find(call.get<int>(0));
  if (is_mark || (is_timeout && !(descriptor && descriptor->is_exclusive()))) {
    Descriptor::note_option_change();
    end_presumptions();
  }
  if (!descriptor) return result;
  if (is_mark || is_timeout) descriptor->has_had_options = true;
  if (is_timeout) descriptor->forget_timeouts();
  // A negative timeout means not to wait at all, and reads back as none.
  if (is_timeout && call.get<timeval*>(3)->tv_sec < 0) descriptor->kind = Kind::kOther;
  if (level == IPPROTO_TCP && name == TCP_FASTOPEN_CONNECT && connects_by_writing(call.get<int>(0)))
    descriptor->kind = Kind::kOther;
  // kTLS reads by record.
  if (level == IPPROTO_TCP && name == TCP_ULP) descriptor->channel.mark_irregular();
  return result;
}

long sys_getsockopt(Task& self, const Call& call) {
  const long result = self.kernel_call(call);
  if (result == 0 && call.get<int>(1) == SOL_SOCKET && call.get<int>(2) == SO_ERROR &&
      *call.get<socklen_t*>(4) == sizeof(int)) {
    const DescriptorRef descriptor = DescriptorTable::find(call.get<int>(0));
    if (const long error = descriptor ? descriptor->take_error() : 0) *call.get<int*>(3) = -error;
  }
  return result;
}

}  // namespace coshim::io
