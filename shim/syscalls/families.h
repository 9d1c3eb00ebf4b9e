// Calls that do one thing under several names.
#pragma once

#include <fcntl.h>

#include "shim/syscalls/call.h"
#include "shim/syscalls/table.h"

namespace coshim {

template <class... Numbers>
constexpr bool is_one_of(const Call& call, Numbers... numbers) {
  return ((call.number == numbers) || ...);
}

// These two move bytes between one descriptor and the program's buffers.
inline bool reads(const Call& call) {
  return is_one_of(call, SYS_read, SYS_readv, SYS_recvfrom, SYS_recvmsg);
}
inline bool writes(const Call& call) {
  return is_one_of(call, SYS_write, SYS_writev, SYS_sendto, SYS_sendmsg);
}

inline bool waits(const Call& call) {
  return is_one_of(call, nr::poll, SYS_ppoll, nr::select, SYS_pselect6, nr::epoll_wait, SYS_epoll_pwait,
                   nr::epoll_pwait2);
}

inline bool clones(const Call& call) { return is_one_of(call, SYS_clone, nr::clone3, nr::fork, nr::vfork); }

// A duplicate that replaces takes the number in its second argument.
inline bool replaces(const Call& call) { return is_one_of(call, nr::dup2, SYS_dup3); }
inline bool duplicates(const Call& call) {
  if (call.number == SYS_fcntl) return call.get<int>(1) == F_DUPFD || call.get<int>(1) == F_DUPFD_CLOEXEC;
  return call.number == SYS_dup || replaces(call);
}

}  // namespace coshim
