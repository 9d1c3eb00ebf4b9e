// Hooks for the calls that block. They go on to the next definition unless the thread has a hooked
// task. With threads as coroutines it has none: a shortcut leads to the same handlers, or else libc's own
// wrapper does, through the gate.
#pragma once

#include <poll.h>
#include <sys/socket.h>
#include <unistd.h>

#include "shim/io/task.h"

namespace coshim::hooks {

// Another preload's definition must not be skipped, so only hooks that lead to libc go direct.
// Returns whether all do.
bool find_direct_hooks();
void find_shortcuts();
void look_up_blocking_hooks();

// For the library, whose coroutines have asked to yield whatever comes next.
void make_hooks_direct();
// Also for the library, which must hear of these two from every thread, hooked or not.
void pass_hooks_to(decltype(::close)* close, decltype(::sendmsg)* sendmsg);

long poll_milliseconds(CallHandler& task, pollfd* fds, nfds_t count, int timeout);

inline long as_libc_reports(long result) {
  if (!raw::failed(result)) return result;
  errno = static_cast<int>(-result);
  return -1;
}

template <class... Arguments>
long serve(CallHandler& task, long number, Arguments... arguments) {
  return as_libc_reports(task.serve(Call::of(number, arguments...)));
}

}  // namespace coshim::hooks
