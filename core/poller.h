// One epoll set. All the loops of an environment wait on it, so whichever is idle takes the next event.
#pragma once

#include <sys/epoll.h>

#include <cstdint>
#include <span>

#include "core/channel.h"
#include "core/private_fd.h"

namespace coshim {

class Poller {
 public:
  // An event's data is a Channel's address and generation, or a tag, which is below kTags.
  static constexpr uint64_t kWakeUpTag = 0;
  static constexpr uint64_t kTags = 16;

  static Channel* channel_in(uint64_t data) { return reinterpret_cast<Channel*>(data & kAddressBits); }
  static bool is_current(uint64_t data) { return data == data_for(*channel_in(data)); }

  // These three return 0 or -errno.
  long open();
  long watch(const PrivateFd& fd, uint64_t tag);
  long watch(Channel& channel, int fd, uint32_t events);

  bool is_watching(const Channel& channel, uint32_t events) const {
    return (channel.registration_.load(std::memory_order_acquire) & (~kEventBits | events)) == (id_ | events);
  }
  // Closing does this too, unless the file has another descriptor somewhere.
  void unwatch(Channel& channel, int fd);

  // Returns the number of events, or -EINTR.
  long wait(std::span<epoll_event> events, int timeout_ms);
  // Ends one wait, now or the next.
  void wake_up();

  int number() const { return epoll_.number(); }

 private:
  static constexpr uint64_t kEventBits = UINT32_MAX;
  static constexpr int kGenerationShift = 48;
  static constexpr uint64_t kAddressBits = (uint64_t{1} << kGenerationShift) - 1;

  static uint64_t data_for(const Channel& channel) {
    return reinterpret_cast<uintptr_t>(&channel) |
           uint64_t{channel.generation_.load(std::memory_order_relaxed)} << kGenerationShift;
  }
  long control(int operation, int fd, uint32_t events, uint64_t data);

  uint64_t id_ = 0;
  PrivateFd epoll_;
  PrivateFd always_ready_;
};

}  // namespace coshim
