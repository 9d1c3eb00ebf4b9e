// For a wait that the runtime breaks off and makes again, unseen by the program.
#pragma once

#include "shim/io/dispatch.h"
#include "shim/threads/scheduler/thread.h"

namespace coshim::threads {

// The timeout of a call that does not write back what is left of it.
class Countdown {
 public:
  explicit Countdown(const Call& call) : call_(call) {
    if (call.number == nr::poll || call.number == nr::epoll_wait || call.number == SYS_epoll_pwait) {
      index_ = call.number == nr::poll ? 2 : 3;
      if (call.get<int>(index_) > 0) deadline_ = Deadline::after(call.get<int>(index_) * kMillisecond);
    } else if (call.number == SYS_epoll_pwait2 || call.number == SYS_io_pgetevents) {
      index_ = call.number == SYS_epoll_pwait2 ? 3 : 4;
      is_timespec_ = copy_in(left_, call.get<void*>(index_)) && is_valid(left_);
      if (is_timespec_) deadline_ = Deadline::after(to_nanoseconds(left_));
    }
  }

  Call rest() {
    if (!deadline_.is_set()) return call_;
    if (!is_timespec_) return call_.with(index_, (deadline_.remaining() + kMillisecond - 1) / kMillisecond);
    left_ = to_timespec(deadline_.remaining());
    return call_.with(index_, &left_);
  }

 private:
  const Call& call_;
  int index_ = 0;
  bool is_timespec_ = false;
  Deadline deadline_;
  timespec left_{};
};

}  // namespace coshim::threads
