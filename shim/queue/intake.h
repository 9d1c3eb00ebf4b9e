// Finds the next client for the program: from the kernel if its request is in, and otherwise from the helper.
#pragma once

#include "shim/queue/listener.h"

namespace coshim::queue {

struct Arrival {
  int fd = -1;                 // or -errno
  Nanoseconds silent_for = 0;  // how much of the program's timeout it has spent waiting already
  Address peer{};
  size_t unread = 0;  // during that time
  int error = 0;      // that was taken from the socket, and is due to the program's first call
};

// signal(7): a call on a socket with a timeout fails even under SA_RESTART.
inline Interruption least_to_fail(Nanoseconds timeout) {
  return timeout == kNever ? Interruption::kFails : Interruption::kRestarts;
}

// libc's accept4. Returns a descriptor or -errno.
using NextAccept = long (*)(int listener, Address& peer, int flags);

// Calls `accept` at most once. False if that brought nothing for the program, as in a dry run's
// child. A signal gives EINTR if it would have ended a blocked accept, or with `is_for_poll` a blocked poll.
bool next_client(Listener& listener, NextAccept accept, bool is_for_poll, Arrival& arrival);

// Takes a held client that is still sending, if there is one. Signals must be blocked.
bool take_upload(Listener& listener, Arrival& arrival);

// For a client that was taken and then not wanted.
void put_back(Listener& listener, const Arrival& arrival);

// Changes what accept4's flags would have.
void set_accept_flags(int fd, int from, int to);

}  // namespace coshim::queue
