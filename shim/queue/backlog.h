// The worker's side of a reply that goes to a slow reader by way of the helper. See helper/drain.h.
//
//   kNone -> kOpen         a write has been blocked for a while. Writes go to the link from now on.
//   kOpen -> kShutDown     the program has shut the client down
//   kOpen -> kFinishing    something is to use the socket directly, and waits for the helper to let go
//   any   -> kNone         the helper has let go or failed, or the program has closed the client
#pragma once

#include <optional>

#include "core/private_fd.h"
#include "shim/queue/listener.h"
#include "shim/queue/wait.h"

namespace coshim::queue {

class Backlog {
 public:
  bool is_open() const { return state_ != State::kNone; }
  bool is_shut_down() const { return state_ == State::kShutDown; }
  bool is_link(int fd) const { return is_open() && fd == link_.number(); }

  // Each of these three serves a call on the client, or returns nothing if the kernel is to. `first_try` is
  // the result of the write, if it has been made already without waiting.
  std::optional<long> write(Listener& listener, const Call& call, std::optional<long> first_try);
  std::optional<long> wait_for_room(Listener& listener, int client, Wait& wait);
  std::optional<long> shut_down(Listener& listener, const Call& call);

  long note_written(long count) { return written_ += count, count; }

  // Waits until every byte is in the kernel's own buffer.
  void finish();
  // The same, for no longer than the program's write would have. Returns 0, -EINTR or -EAGAIN.
  // A program that does not block may be reading and writing at once, so input from the client ends its wait.
  long finish_as_write(bool may_block = true);
  // The error that the helper took from the socket, for the program's next call. Otherwise 0.
  void keep_error(int error) { error_ = error; }
  bool has_error() const { return error_ != 0; }
  long take_error() { return -std::exchange(error_, 0); }
  // For when one of the client's descriptors is closed, and when the last is.
  void set_client(int other) { client_ = other; }
  void reset();

 private:
  enum class State : uint8_t { kNone, kOpen, kShutDown, kFinishing };
  class Write;

  bool should_open(Nanoseconds waited, bool has_room, Nanoseconds timeout);
  void open(Listener& listener, int client, Nanoseconds timeout);
  void begin_finishing(Nanoseconds timeout);
  long read_result(int flags);
  long write_until_stalled(Listener& listener, Write& write);
  long write_rest(Write& write);

  State state_ = State::kNone;
  bool cannot_open_ = false;
  bool had_alarm_ = false;
  int client_ = -1;
  int error_ = 0;
  uint64_t id_ = 0;
  size_t written_ = 0;
  Nanoseconds timeout_ = kNever;
  Nanoseconds blocked_for_ = 0;
  PrivateFd link_;
};

}  // namespace coshim::queue
