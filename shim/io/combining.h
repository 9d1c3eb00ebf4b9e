// Combines a reply's writes into one TCP segment. A write that is expected to be followed at once by another
// is held: in a WriteBuffer if it fits, and otherwise in the kernel, behind TCP_CORK. What is held is pushed
// after the write that is expected to be the last, or as soon as anything else happens.
//
// SIGKILL loses the buffer, and corked bytes too if there is unread input. That must look as if the signal
// had come before the write, so nothing may tell an outsider that the write has been made. A call that
// could, by any thread, pushes first, and a process with shared memory holds nothing.
//
// Rejected: MSG_MORE in place of the cork. After a wrong guess the reply ends without PSH, and a Windows
// client waits half a second for that.
#pragma once

#include <atomic>
#include <cstdint>

#include "shim/io/descriptor.h"
#include "shim/io/write_buffer.h"

namespace coshim::io {

// The writes that the running task has made to one socket, with nothing between them that an outsider could
// see. A loop has one, and ends it with each turn. Something must call push_for_owner if a turn lasts.
class Burst {
 public:
  // These go either side of a write. `shape` tells one kind of write from another, and `is_watched` is
  // whether push_for_owner can still be relied on. A plain write gives its bytes, and is done if they are
  // taken.
  bool before_write(Descriptor& socket, int fd, unsigned shape, WriteBuffer::Bytes bytes, bool may_hold);
  void after_write(Descriptor& socket, bool has_written, bool is_watched) {
    if (is_holding() || socket.deferred.holder.load(std::memory_order_relaxed)) [[unlikely]]
      after_held_write(socket, has_written && is_watched);
  }

  // The held bytes leave with the FIN. The burst must be ended after the shutdown.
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
    push_for_other();
  }
  // From any kernel thread.
  void push_for_owner() const;
  // For a call that does not end this burst.
  void push_for_other() const {
    if (const Burst* other = holding.load(); other && other != this) [[unlikely]]
      other->push_for_owner();
  }
  static void forget_parents() { holding = nullptr; }

 private:
  friend void push_held(Descriptor& socket);
  using Score = std::atomic<int8_t>;
  // Why the kernel is holding bytes back, if it is.
  enum class Cork : uint8_t { kNone, kUntilNextWrite, kOption };

  void after_held_write(Descriptor& socket, bool may_go_on);
  void end_unfollowed();
  Nanoseconds judge(Nanoseconds longest_gap);
  bool start_holding(Descriptor& socket, int fd, bool may_gather);
  bool take(Descriptor& socket, WriteBuffer::Bytes bytes);
  // Before a write or a FIN, which will push the bytes. It needs the socket's lock.
  void empty_buffer(Descriptor& socket);
  void stop_holding();

  static inline constinit std::atomic<const Burst*> holding = nullptr;  // one at a time

  Score* score_ = nullptr;  // of the last write, until it has been judged
  Score* first_score_ = nullptr;
  Nanoseconds written_at_ = 0;  // or 0, if that does not matter
  Nanoseconds held_since_ = 0;
  // A reference would look to close like a call in progress. It is still the socket while this is its holder.
  Descriptor* socket_ = nullptr;
  const Descriptor* dry_ = nullptr;
  int fd_ = -1;
  std::atomic<int> held_fd_ = -1;
  uint8_t earlier_bursts_ = 0;
  uint8_t writes_ = 0;
  bool expects_more_ = false;
  // Others read these under the socket's lock, while this is its holder.
  std::atomic<Cork> cork_ = Cork::kNone;
  WriteBuffer buffer_;
};

// Sends what a burst is holding, if any is.
void push_held(Descriptor& socket);

}  // namespace coshim::io
