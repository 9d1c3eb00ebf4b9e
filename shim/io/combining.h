// Combines a reply's writes into one TCP segment. A write that is expected to be followed at once by another,
// or by the end of the connection, is made with MSG_MORE, so the kernel accepts it and holds it back. If
// anything else comes first, the held bytes are pushed out.
//
// Rejected: copying to a buffer of our own, which saves more but loses the bytes to SIGKILL.
#pragma once

#include <atomic>
#include <cstdint>

#include "shim/io/descriptor.h"

namespace coshim::io {

// The writes that the running task has made to one socket, with nothing between them that an outsider could
// see. A loop has one, and ends it with each turn. Something must call push_for_owner if a turn lasts.
class Burst {
 public:
  // These go either side of a write that does not wait. `shape` tells one kind of write from another, and
  // the answer is MSG_MORE or 0. `is_watched` is whether push_for_owner can still be relied on.
  int before_write(Descriptor& socket, int fd, unsigned shape);
  void after_write(Descriptor& socket, bool has_written, bool is_watched) {
    if (is_holding()) [[unlikely]]
      after_held_write(socket, has_written, is_watched);
  }
  // The same for a call that sends all that is held if it succeeds, and cannot itself be held.
  void before_last_write(int fd);
  void after_last_write(bool has_written);

  void before_shutdown(int fd);
  void before_close(int fd);

  bool is_on(int fd) const { return score_ && fd == fd_; }
  bool is_holding() const { return held_fd_.load(std::memory_order_relaxed) >= 0; }
  // A read may have left the socket empty. Until end(), more input may as well have come after the next
  // write.
  void note_dry(const Descriptor& socket) { dry_ = &socket; }
  void end() {
    dry_ = nullptr;
    if (score_ || is_holding()) end_unfollowed();
  }
  // From any kernel thread.
  void push_for_owner() const;

 private:
  void after_held_write(Descriptor& socket, bool has_written, bool is_watched);
  void end_unfollowed();
  Nanoseconds judge(Nanoseconds longest_gap);
  bool start_holding(Descriptor& socket, int fd);
  void stop_holding();
  void push();

  std::atomic<int8_t>* score_ = nullptr;  // of the last write, until it has been judged
  Nanoseconds written_at_ = 0;            // or 0, if that does not matter
  Nanoseconds held_since_ = 0;
  Descriptor* socket_ = nullptr;  // Not counted, since a close would take that for a call in progress.
  const Descriptor* dry_ = nullptr;
  int fd_ = -1;
  std::atomic<int> held_fd_ = -1;
  uint8_t earlier_bursts_ = 0;
  uint8_t writes_ = 0;
  bool is_last_held_ = false;
};

// Sends what any burst holds of this socket's.
void push_held(Descriptor& socket);

}  // namespace coshim::io
