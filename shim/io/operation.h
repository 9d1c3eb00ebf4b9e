// The waiting part of one blocking call on one descriptor.
#pragma once

#include <utility>

#include "core/loop.h"
#include "shim/io/descriptor.h"
#include "shim/io/task.h"

namespace coshim::io {

// Registers a descriptor with the poller, near the loop that the task runs on. Returns 0 or -errno.
[[gnu::always_inline]] inline long watch(Task& self, Descriptor& descriptor, uint32_t events) {
  Poller& poller = self.environment().poller();
  if (is_socket(descriptor.kind)) poller.follow(descriptor.channel, self.loop->polled_set());
  return descriptor.watch(poller, events);
}

class Operation {
 public:
  [[gnu::always_inline]] Operation(Task& self, int fd, Direction direction)
      : descriptor(DescriptorTable::learn(fd)), self_(self), fd_(fd), direction_(direction) {}

  Operation(const Operation&) = delete;
  [[gnu::always_inline]] ~Operation() {
    if (must_pass_on_) [[unlikely]]
      pass_on();
  }

  Kind kind() const { return descriptor ? descriptor->kind : Kind::kOther; }

  // Call before each attempt, so that an edge which follows the attempt ends the next wait.
  uint32_t begin_attempt() { return seen_ = descriptor->channel.edges(); }

  // Makes call(number) on the file that this operation began with.
  template <class Function>
  [[gnu::always_inline]] long use(Function call) {
    return has_waited_ ? descriptor->use(call) : call(fd_);
  }

  // Parks until another attempt is worth making, and returns 0. Otherwise returns what the call should:
  // -EAGAIN without blocking or after the socket's timeout, a restart code, or -kCannotWait.
  [[gnu::always_inline]] long wait(WaitReason reason, uint32_t extra_events = 0) {
    if (has_waited_) [[unlikely]] {
      if (const long outcome = outcome_of_last_wait(reason)) return outcome;
    } else if (!may_wait()) {
      return -EAGAIN;
    }
    Deadline until = {deadline_};
    if (descriptor->kind != Kind::kTcp) [[unlikely]] {
      if (!allow_for_missing_events(until)) return -kCannotWait;
      // Pools of threads share one pipe or datagram socket. Other modes may drop a task that has been woken.
      must_pass_on_ = (reason == WaitReason::kRead || kind() == Kind::kPipe) && self_.can_block_alone();
      if (must_pass_on_) extra_events |= Channel::kOneAtATime;
    }
    const uint32_t events = direction_ == Direction::kIn ? Channel::kReadable : Channel::kWritable;
    if (watch(self_, *descriptor, events) != 0) [[unlikely]]
      return -kCannotWait;
    ended_by_ =
        descriptor->channel.wait(self_, self_.waiter, events | extra_events, seen_, reason, fd_, until);
    return self_.must_restart() ? -kRestartAlways : 0;
  }

  // Before the first wait: puts off asking for the descriptor's flags and timeout until this time. If they
  // change through another descriptor, the call behaves as if it had been made then.
  void presume_blocking(Nanoseconds until) {
    has_waited_ = is_presuming_ = true;
    deadline_ = until;
    changes_before_ = descriptor->changes.load(std::memory_order_relaxed);
  }
  bool has_waited() const { return has_waited_; }
  bool is_presuming() const { return is_presuming_ && ended_by_ == Wake::kEvent; }
  // Starts the socket's timeout again, after progress.
  void renew_timeout();

  // Whether poll says that a call would not block. It begins an attempt.
  bool is_ready();
  bool was_woken_by_edge() const { return has_waited_ && ended_by_ == Wake::kEvent; }

  // Waits until poll says that a call would not block. Returns as wait does.
  long wait_until_ready(WaitReason reason);

  // Leaves the call, whose descriptor is argument `index`, to the kernel.
  [[gnu::cold]] long in_kernel(const Call& call, Blocks blocks, int index = 0);

  // For a write or read that has moved some bytes and then failed, and so returns the count.
  void note_late_error(long error);

  DescriptorRef descriptor;

 private:
  [[gnu::always_inline]] bool may_wait() {
    if (descriptor->is_nonblocking()) return false;
    deadline_ = Deadline::after(descriptor->timeout(direction_)).time;
    return has_waited_ = true;
  }
  void pass_on();
  long outcome_of_last_wait(WaitReason reason);
  // Brings `until` forward if the wait may end unreported. False if it cannot be made at all.
  bool allow_for_missing_events(Deadline& until);

  Task& self_;
  int fd_;
  uint32_t seen_ = 0;
  Direction direction_;
  bool has_waited_ = false;
  bool is_presuming_ = false;
  bool must_pass_on_ = false;
  bool wakes_early_ = false;  // the last wait was to end before the deadline
  uint8_t changes_before_ = 0;
  uint8_t retries_ = 0;
  Wake ended_by_ = Wake::kEvent;
  Nanoseconds deadline_ = kNever;
};

}  // namespace coshim::io
