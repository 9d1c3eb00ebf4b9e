// The epoll sets of an environment, and their timers.
//
// Loops begin by sharing the first set, in which all others are nested, so whichever loop is idle takes the
// next event. One that gets many events splits its own set off and waits on that alone, and the sockets that
// it serves follow it there. Then it shares no lock or list in the kernel with any other loop.
#pragma once

#include <sys/epoll.h>

#include <cstdint>
#include <span>

#include "core/channel.h"
#include "core/private_fd.h"
#include "core/timer_queue.h"

namespace coshim {

class Poller {
 public:
  static constexpr unsigned kMostSets = 128;
  // An event's data is a Channel's address and generation, or a tag, which is below kTags.
  static constexpr uint64_t kWakeUpTag = 0;
  static constexpr uint64_t kFirstTimerTag = 1;
  static constexpr uint64_t kFirstSetTag = 3;
  static constexpr uint64_t kTags = kFirstSetTag + kMostSets;

  struct Set {
    alignas(kCacheLine) PrivateFd epoll;
    std::atomic<bool> is_split = false;
    alignas(kCacheLine) std::atomic<bool> is_waking = false;
    std::atomic<unsigned> polling = 0;  // loops that may hold events which they have not passed on
    std::atomic<Nanoseconds> caught_up_after = 0;
    alignas(kCacheLine) TimerQueue timers[2];  // monotonic, real-time
  };

  explicit Poller(std::span<Set> sets) : sets_(sets) {}

  static Channel* channel_in(uint64_t data) { return reinterpret_cast<Channel*>(data & kAddressBits); }
  static bool is_current(uint64_t data) { return data == data_for(*channel_in(data)); }

  // These four return 0 or -errno.
  long open();
  long watch(Channel& channel, int fd, uint32_t events);
  // Neither is for the first set. The caller sees that one set is changed by one thread at a time.
  long split(unsigned set);
  long nest(unsigned set);

  bool is_watching(const Channel& channel, uint32_t events) const {
    return channel.poller_.load(std::memory_order_acquire) == id_ &&
           (channel.events_.load(std::memory_order_relaxed) & events) == events;
  }
  // Before watch, for a socket: its waiter's loop waits on this set.
  void follow(Channel& channel, unsigned set) const {
    if (channel.wanted_set_.load(std::memory_order_relaxed) != set || channel.strays_ != 0) [[unlikely]]
      weigh_move(channel, set);
  }
  // Closing does this too, unless the file has another descriptor somewhere.
  void unwatch(Channel& channel, int fd);

  // Returns the number of events, or -EINTR.
  static long wait(const Set& set, std::span<epoll_event> events, int timeout_ms);
  // Ends one wait on the set, now or the next.
  void wake_up(unsigned set = 0);

  // Whether every event of this channel's set from before `time` has reached its channel, and none since has
  // overtaken another. Loops take the trouble only while somebody is asking: small batches stay in the cache.
  bool has_reported_all_until(const Channel& channel, Nanoseconds time);
  bool is_being_asked(Nanoseconds time) const {
    return time - asked_at_.load(std::memory_order_relaxed) < kAskingLasts;
  }

  std::span<Set> sets() const { return sets_; }
  bool has_split_sets() const { return splits_.load() != 0; }
  int number() const { return sets_[0].epoll.number(); }

 private:
  static constexpr Nanoseconds kAskingLasts = kSecond;
  static constexpr int kGenerationShift = 48;
  static constexpr uint64_t kAddressBits = (uint64_t{1} << kGenerationShift) - 1;

  static uint64_t data_for(const Channel& channel) {
    return reinterpret_cast<uintptr_t>(&channel) |
           uint64_t{channel.generation_.load(std::memory_order_relaxed)} << kGenerationShift;
  }
  long control(unsigned set, int operation, int fd, uint32_t events, uint64_t data);
  long add_or_change(unsigned set, bool is_known, int fd, uint32_t events, uint64_t data);
  long watch(unsigned set, const PrivateFd& fd, uint64_t tag, bool is_known = false);
  void weigh_move(Channel& channel, unsigned set) const;

  uint32_t id_ = 0;
  std::span<Set> sets_;
  std::atomic<unsigned> splits_ = 0;
  std::atomic<Nanoseconds> asked_at_ = 0;
  PrivateFd always_ready_;
};

}  // namespace coshim
