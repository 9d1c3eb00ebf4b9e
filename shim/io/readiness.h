// Questions to the kernel that never wait.
#pragma once

#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "shim/syscalls/call.h"

namespace coshim::io {

inline long poll_now(pollfd* entries, size_t count) {
  timespec at_once{};
  return raw::call(SYS_ppoll, entries, count, &at_once, nullptr, 0);
}

// Which of these events, or of those that cannot be masked, the descriptor has now.
inline int events_of(int fd, int events) {
  pollfd question = {fd, static_cast<short>(events), 0};
  long count = -EINTR;
  while (count == -EINTR) count = poll_now(&question, 1);
  return fd < 0 || count < 0 ? POLLNVAL : question.revents;
}

template <class T>
T socket_option(int fd, int name, int level = SOL_SOCKET) {
  T value{};
  socklen_t size = sizeof value;
  raw::call(SYS_getsockopt, fd, level, name, &value, &size);
  return value;
}

// All zero if the descriptor is not open.
struct stat64 status_of(int fd);

// With TCP_FASTOPEN_CONNECT the first write makes the connection, and only a blocking one reports the
// outcome.
inline bool connects_by_writing(int fd) {
  return socket_option<int>(fd, TCP_FASTOPEN_CONNECT, IPPROTO_TCP) != 0;
}

// Whether a read, readv, recvfrom or recvmsg that waits for MSG_WAITALL or SO_RCVLOWAT has what it waits for.
bool has_enough_for(const Call& call);

}  // namespace coshim::io
