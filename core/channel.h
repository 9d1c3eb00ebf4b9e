// What the poller has seen of one descriptor, and who waits for more.
//
// Registration is edge-triggered. A caller notes edges(), tries its call, and on EAGAIN waits for the
// count to change, so no edge is lost in between. Wake-ups may be spurious. The kernel can report an
// event after its descriptor is closed, so a Channel's memory must stay a Channel's.
#pragma once

#include <sys/epoll.h>

#include <atomic>
#include <cstdint>

#include "core/wait_queue.h"

namespace coshim {

class Channel {
 public:
  static constexpr uint32_t kReadable = EPOLLIN | EPOLLPRI | EPOLLRDHUP;
  static constexpr uint32_t kWritable = EPOLLOUT;
  // An edge wakes only the first waiter that has this bit. That one calls pass_on when it is done.
  static constexpr uint32_t kOneAtATime = EPOLLEXCLUSIVE;

  uint32_t edges() const { return edges_.load(std::memory_order_acquire); }
  // Whether there has been a hang-up, an error or urgent data, after which a short read proves nothing.
  bool is_irregular() const { return irregular_.load(std::memory_order_relaxed); }
  void mark_irregular() { irregular_.store(true, std::memory_order_relaxed); }

  // Whether the latest edge is the kernel's word that there were bytes to read, at some moment after `time`.
  bool was_readable_after(Nanoseconds time) const {
    return readable_after_.load(std::memory_order_relaxed) > time;
  }

  // Returns at once if there has been an edge since `seen`.
  [[gnu::always_inline]] Wake wait(Coroutine& self, Waiter& waiter, uint32_t events, uint32_t seen,
                                   WaitReason reason, int fd, Deadline deadline) {
    {
      const Guard guard(queue_.lock);
      if (edges() != seen) return Wake::kEvent;
      self.arm();
      queue_.join(waiter, self, events);
    }
    return queue_.wait(waiter, reason, fd, deadline);
  }

  // For waiting on several at once, between arm and park. Wakes `self` if there has been an edge.
  void join(Coroutine& self, Waiter& waiter, uint32_t events, uint32_t seen);
  void leave(Waiter& waiter) { queue_.leave(waiter); }

  // `polled_after` is a time before the kernel was asked, or 0 if these events are not its word on this file.
  void notify(uint32_t events, Loop* from, Nanoseconds polled_after = 0);
  void pass_on(Loop* from) { notify(EPOLLIN, from); }

  // Has the next wait register the descriptor again, since its number may name another file by now.
  void invalidate_registration() { registration_ &= UINT32_MAX; }
  // Makes it ready for another descriptor.
  void reset();

 private:
  friend class Poller;

  WaitQueue queue_;
  std::atomic<uint32_t> edges_ = 0;
  std::atomic<bool> irregular_ = false;
  std::atomic<uint16_t> generation_ = 0;  // tells its descriptor's events from those of earlier ones
  std::atomic<Nanoseconds> readable_after_ = 0;
  std::atomic<uint64_t> registration_ = 0;  // the poller's id, above the events that it watches
};

}  // namespace coshim
