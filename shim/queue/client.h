// The connection that the program is serving: what it does with it, and what that shows of the listener.
#pragma once

#include <algorithm>

#include "shim/queue/backlog.h"
#include "shim/queue/intake.h"

namespace coshim::queue {

class Client {
 public:
  // `may_buffer` if every call that could write to the socket will be seen.
  void begin(Listener& listener, const Arrival& arrival, bool may_buffer);
  // For when the program comes back to a listener. `is_multiplexed` if it waits on the client there too.
  void end(bool is_multiplexed = false);
  // For a forked child, or when the listener is closed.
  void forget();

  explicit operator bool() const { return listener_ != nullptr; }
  const Listener* listener() const { return listener_; }
  bool has(int fd) const { return fd >= 0 && std::ranges::find(fds_, fd) != std::end(fds_); }
  // One of its descriptors that the wait asks about, or -1.
  int find_in(const Wait& wait) const;

  // For plain reads and writes while nothing is out of the ordinary. It is in line, since code that the
  // kernel has just pushed out of the cache costs more than the peek does.
  [[gnu::always_inline]] std::optional<long> serve_quickly(const Call& call) {
    if (call.get<int>(0) != ordinary_fd_ || ordinary_fd_ < 0) return std::nullopt;
    if (call.number == SYS_read || call.number == SYS_recvfrom) {
      has_input_ = is_reading_ = true;
      return kernel::make(call);
    }
    const bool is_plain_send =
        call.number == SYS_sendto && !(call.arguments[3] & ~MSG_NOSIGNAL) && !call.arguments[4];
    if (!has_input_ || (call.number != SYS_write && !is_plain_send)) return std::nullopt;
    has_output_ = true;
    is_reading_ = false;
    const long count = raw::call_in_line(SYS_sendto, ordinary_fd_, call.arguments[1], call.arguments[2],
                                         (is_plain_send ? call.arguments[3] : 0) | MSG_DONTWAIT);
    return count == call.arguments[2] ? backlog_.note_written(count) : write(call, count);
  }

  // Each of these serves a call on it, or returns nothing if the kernel is to.
  std::optional<long> read(int fd, int flags);
  std::optional<long> write(const Call& call, std::optional<long> first_try = {});
  std::optional<long> wait(int fd, Wait& wait);
  std::optional<long> shut_down(const Call& call);

  void add_duplicate(int fd);
  // Before any descriptor is closed.
  void before_close(int fd);
  // The helper has SO_LINGER for its own use until then.
  void await_backlog() { backlog_.finish(); }
  // Before a write that the backlog cannot take.
  void before_other_write();
  // Before something that is not watched gets the socket: stdio where libc is not patched, or anyone else.
  void share(bool is_with_stream);
  // A child or a thread may be the one that serves it.
  void note_handed_on() { is_handed_on_ = true; }
  void note_child_awaited() { has_awaited_child_ |= std::exchange(is_handed_on_, false); }

  bool has_used_streams = false;  // on any connection

 private:
  void note_input(int fd, bool is_wait);
  void note_output();
  void judge(bool is_left_open);
  bool has_timed_out(Nanoseconds timeout);

  Listener* listener_ = nullptr;
  int fds_[6] = {-1, -1, -1, -1, -1, -1};
  int ordinary_fd_ = -1;  // the first, until it is shared or closed or there may be a backlog
  uint64_t inode_ = 0;    // while the listener is learning
  Nanoseconds silent_for_ = 0;
  size_t unread_when_silent_ = 0;
  bool had_alarm_ = false;  // from before, which has nothing to do with this client
  bool may_buffer_ = false;
  bool has_input_ = false;
  bool has_output_ = false;
  bool is_reading_ = false;  // since its last output
  bool has_waited_ = false;  // for its first input, and for nothing else
  bool has_waited_for_others_ = false;
  bool has_stream_ = false;
  bool is_greeted_ = false;
  bool is_shut_down_ = false;
  bool is_handed_on_ = false;
  bool has_awaited_child_ = false;
  Backlog backlog_;
};

}  // namespace coshim::queue
