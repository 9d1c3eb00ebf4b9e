// Starting and ending the mode in which an iterative server's connections overlap.
#pragma once

#include <optional>

#include "shim/arch/arch.h"

namespace coshim::overlap {

struct AcceptCall {
  int listener;
  sockaddr* peer;
  socklen_t* peer_size;
  int flags;
  const AcceptCaller* caller;
};

// Whether accept has anything to do: true until the process has decided, and then while it overlaps.
inline constinit bool wants_accepts = true;

// Returns a descriptor or -errno, once for each client, or nothing if the call is libc's to make.
// `leads_to_libc` says whether the next definition of accept is libc's.
std::optional<long> accept(const AcceptCall& call, bool (*leads_to_libc)());

// Why this process's loop does not overlap. Null if it does, or if there has been no verdict against it.
const char* refusal();

// Lets suspended handlers finish, and leaves the process free to start another mode.
void end_before_first_thread();

}  // namespace coshim::overlap
