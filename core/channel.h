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
  // An edge wakes only the first reader and writer with this bit. Each calls pass_on when it is done.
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
      enqueue(waiter, self, events);
    }
    return queue_.wait(waiter, reason, fd, deadline);
  }

  // For waiting on several at once, between arm and park. Wakes `self` if there has been an edge.
  void join(Coroutine& self, Waiter& waiter, uint32_t events, uint32_t seen);
  void leave(Waiter& waiter) { queue_.leave(waiter); }

  // `polled_after` is a time before the kernel was asked, or 0 if these events are not its word on this file.
  void notify(uint32_t events, Loop* from, Nanoseconds polled_after = 0);
  void pass_on(Loop* from, uint32_t event = EPOLLIN) { notify(event, from); }
  bool has_waiters_in_line();
  unsigned set() const { return set_.load(std::memory_order_relaxed); }

  // Has the next wait register the descriptor again, since its number may name another file by now.
  void invalidate_registration() { poller_ = 0; }
  // Makes it ready for another descriptor.
  void reset();

 private:
  friend class Poller;

  // These two need the queue's lock. Those that are woken one at a time come last, as in Linux.
  void enqueue(Waiter& waiter, Coroutine& self, uint32_t events) {
    const Waiter* last = queue_.waiters.back();
    queue_.join(waiter, self, events);
    if (last && (last->mask & ~events & kOneAtATime)) [[unlikely]] {
      queue_.waiters.remove(waiter);
      queue_.waiters.push_front(waiter);
    }
  }
  void count_edge(Nanoseconds readable_after) {
    readable_after_.store(readable_after, std::memory_order_relaxed);
    edges_.store(edges() + 1, std::memory_order_release);
  }

  WaitQueue queue_;
  std::atomic<uint32_t> edges_ = 0;
  std::atomic<bool> irregular_ = false;
  std::atomic<uint8_t> strays_ = 0;       // grows with waits on other loops, and falls with those on its own
  std::atomic<uint16_t> generation_ = 0;  // tells its descriptor's events from those of earlier ones
  std::atomic<Nanoseconds> readable_after_ = 0;
  // Its registration, which changes under the queue's lock.
  std::atomic<uint32_t> poller_ = 0;
  std::atomic<uint16_t> events_ = 0;
  std::atomic<uint8_t> set_ = 0;
  std::atomic<uint8_t> wanted_set_ = 0;
};

}  // namespace coshim
