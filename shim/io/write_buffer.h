// Gathers small writes to a TCP socket, to give them to the kernel in one call.
//
// A write that has been gathered has returned, so that call must not fail for want of room. Bytes are
// therefore gathered only for an open connection that has nothing left to send, and only for one segment.
#pragma once

#include <cstddef>
#include <span>

namespace coshim::io {

class WriteBuffer {
 public:
  using Bytes = std::span<const char>;
  static constexpr size_t kMostBytes = 2048;

  // Asks the kernel how much may be gathered for this socket, to which nothing else may be writing.
  void open(int fd);
  void close() { room_ = size_ = 0; }
  // Copies the program's bytes to the end, where they count only after add. False if they do not fit or
  // cannot be read.
  bool stage(Bytes bytes);
  void add(size_t size) { size_ += size; }
  bool empty() const { return size_ == 0; }
  // Returns 0, or the connection's error.
  long send(int fd, int flags) const;

 private:
  size_t size_ = 0;
  size_t room_ = 0;
  char bytes_[kMostBytes];
};

}  // namespace coshim::io
