// Serves a run of tiny reads from one peek. The bytes are consumed when the last of them has been served, so
// the socket has unread input exactly when it natively would: poll, epoll and close need no help.
#pragma once

#include "shim/io/descriptor.h"

namespace coshim::io {

// A loop has one. Its calls answer -kTryLater where the kernel should have the read.
class ReadAhead {
 public:
  static bool is_worthwhile(const Descriptor& socket, size_t size) {
    return size <= kTiny && socket.deferred.tiny_reads.load(std::memory_order_relaxed) >= kLongRun;
  }
  // After each attempt that the kernel has served.
  static void note_read(Descriptor& socket, size_t size, long count) {
    const int8_t run = socket.deferred.tiny_reads.load(std::memory_order_relaxed);
    const bool extends = size <= kTiny && count == static_cast<long>(size);
    if (run < kLongRun && (extends || run > 0))
      socket.deferred.tiny_reads.store(static_cast<int8_t>(extends ? run + 1 : 0), std::memory_order_relaxed);
  }

  // As a recv that does not wait. `edges` is the channel's count, and the socket was empty at that time.
  long start(Descriptor& socket, int fd, uint32_t edges, Nanoseconds empty_at, void* to, size_t size);
  // For a socket that has peeked bytes.
  long serve(Descriptor& socket, void* to, size_t size, bool only_peeks);

 private:
  static constexpr size_t kTiny = 32;
  static constexpr int8_t kLongRun = 4;

  Peeked* spare_ = nullptr;
};

// Consumes what has been served and forgets the rest.
void consume_served(Descriptor& socket);

}  // namespace coshim::io
