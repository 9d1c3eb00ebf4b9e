// The arguments of any call that reads or writes the program's buffers, as recvmsg or sendmsg would have
// them.
#pragma once

#include <sys/socket.h>

#include <span>

#include "shim/syscalls/call.h"

namespace coshim::io {

// The place of the MSG_ flags among a call's arguments, or 0 if it has none.
inline int flags_index_of(const Call& call) {
  if (call.number == SYS_recvmsg || call.number == SYS_sendmsg) return 2;
  return call.number == SYS_recvfrom || call.number == SYS_sendto ? 3 : 0;
}

inline int flags_of(const Call& call) {
  return flags_index_of(call) != 0 ? call.get<int>(flags_index_of(call)) : 0;
}

// It follows the program's pointers, which must be known to be good.
class Buffers {
 public:
  explicit Buffers(const Call& call) : only_{call.get<void*>(1), call.get<size_t>(2)} {
    const bool is_vector = call.number == SYS_readv || call.number == SYS_writev;
    message.msg_iov = is_vector ? call.get<iovec*>(1) : &only_;
    message.msg_iovlen = is_vector ? call.get<int>(2) : 1;
    if (flags_index_of(call) == 2) message = *call.get<msghdr*>(1);
    if (flags_index_of(call) == 3) message.msg_name = call.get<void*>(4);
  }
  Buffers(const Buffers&) = delete;

  size_t size() const {
    size_t total = 0;
    for (const iovec& part : std::span(message.msg_iov, message.msg_iovlen)) total += part.iov_len;
    return total;
  }

  // What is left of the buffer in which this many bytes end. There must be more.
  iovec part_after(size_t done) const {
    const iovec* part = message.msg_iov;
    while (done >= part->iov_len) done -= part++->iov_len;
    return {static_cast<char*>(part->iov_base) + done, part->iov_len - done};
  }

  msghdr message{};

 private:
  iovec only_;
};

}  // namespace coshim::io
