// One call of poll, select or epoll_wait, in any of their forms, which can be made again and its answer
// edited.
#pragma once

#include <sys/epoll.h>
#include <sys/select.h>

#include <optional>

#include "shim/queue/common/kernel.h"

namespace coshim::queue {

class Wait {
 public:
  // These keep what is known of the program's epoll sets true.
  static void note_epoll_ctl(const Call& call);
  static void note_closed(int fd);

  explicit Wait(const Call& call);

  // False if the kernel would refuse its arguments, or it selects on more than FD_SETSIZE.
  explicit operator bool() const { return is_valid_; }
  // POLLIN, POLLOUT, both or neither.
  int asks(int fd) const;
  // Whether any other descriptor could end it, apart from those that only stand for signals.
  bool asks_beyond(int fd) const;
  bool is_epoll() const { return family_ == Family::kEpoll; }
  // Whether an event can be made up for it, as it cannot for an edge or a single shot.
  bool is_level(int fd) const;
  Nanoseconds timeout() const { return timeout_; }
  Nanoseconds remaining() const { return deadline_.remaining(); }
  // The signal mask that it has in place of the thread's, if any.
  const SignalSet* mask() const { return mask_; }

  // Waits until it would end or `other` has input, and uses up no event. Returns what poll would.
  long watch_with(int other, Nanoseconds timeout) const;
  // Returns the number of descriptors that are ready, or -errno.
  long make(Nanoseconds timeout);
  bool reports_input(int fd) const;
  // `event` is POLLIN or POLLOUT.
  void report(int fd, int event, bool is_ready);
  // Instead of making the call: says that this descriptor has input, and no other.
  long answer_only(int fd);
  long count() const { return count_; }
  // Tells the program of the time that is left, where the call does, and returns `result`.
  long finish(long result);

 private:
  enum class Family : uint8_t { kPoll, kSelect, kEpoll };

  bool read_timeout();
  bool read_mask();
  void restore_sets();
  bool is_in(const fd_set* set, int fd) const { return set && fd < size_ && FD_ISSET(fd, set); }
  size_t set_bytes() const { return (size_ + NFDBITS - 1) / NFDBITS * sizeof(fd_mask); }
  epoll_event* find_event(int fd) const;

  const Call& call_;
  Family family_;
  bool is_valid_ = false;
  int size_ = 0;
  int timeout_index_ = 0;
  long count_ = 0;
  Nanoseconds timeout_ = kNever;
  const SignalSet* mask_ = nullptr;
  Deadline deadline_;
  fd_set asked_[3];
};

}  // namespace coshim::queue
