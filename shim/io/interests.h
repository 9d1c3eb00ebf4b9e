// The descriptors that one poll, select or epoll_wait is waiting for.
#pragma once

#include <span>

#include "shim/io/operation.h"

namespace coshim::io {

struct Interest {
  Waiter waiter;
  DescriptorRef descriptor;
  int fd = -1;
  uint32_t events = 0;
  uint32_t seen = 0;
  bool is_readable = false;  // for `tell`
};

class Interests {
 public:
  Interests(Task& self, size_t most);
  Interests(const Interests&) = delete;
  ~Interests();

  // False when the kernel should have the call.
  bool add(int fd, uint32_t events);
  std::span<Interest> all() const { return {all_, count_}; }
  bool has_waited() const { return has_waited_; }

  // Returns what `ask` does once that is not 0, or when the time is up. Where the poller has just said
  // what `ask` would, `tell` is tried first: some interests are readable, and nothing else has happened.
  template <class Ask, class Tell = std::nullptr_t>
  [[gnu::always_inline]] long wait(Deadline deadline, Ask ask, Tell tell = nullptr) {
    constexpr bool kCanTell = !std::is_null_pointer_v<Tell>;
    Wake cause = Wake::kEvent;
    for (bool first = true;; first = false) {
      const bool is_drained = note_edges();
      if (!(first && is_drained)) {
        const long ready = ask();
        if (ready != 0 && ready != -EINTR) return ready;
        if (ready == 0 && cause == Wake::kTimeout) return 0;
      }
      if (cause == Wake::kInterrupt && self_.is_signalled(WaitReason::kPoll)) return -kRestartUnlessHandled;
      if (!join()) return -kCannotWait;
      // Not earlier: only now is every descriptor known to the poller.
      const Nanoseconds began = kCanTell && is_drained ? now() : kNever;
      cause = self_.park(WaitReason::kPoll, count_ != 0 ? all_[0].fd : -1, deadline);
      leave();
      if (self_.must_restart()) return -kRestartAlways;
      if constexpr (kCanTell) {
        if (const long ready = is_drained && edges_tell_all(began) ? tell() : 0) return ready;
      }
    }
  }

  void pass_on() { all_[0].descriptor->channel.pass_on(self_.loop); }

 private:
  static constexpr size_t kFew = 3;

  // True if there is no point in asking.
  bool note_edges();
  // Arms the coroutine, unless it returns false.
  bool join();
  void leave();
  bool edges_tell_all(Nanoseconds began);
  bool is_on_heap() const { return static_cast<const void*>(all_) != few_; }

  Task& self_;
  Interest* all_;
  size_t most_;
  size_t count_ = 0;
  bool is_watchable_ = true;
  bool has_waited_ = false;
  alignas(Interest) char few_[kFew * sizeof(Interest)];
};

}  // namespace coshim::io
