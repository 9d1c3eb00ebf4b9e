// A signalfd shows the signals of the kernel thread that asks. So a call that may look at one borrows the
// thread's pending signals, and is interrupted to fetch any that come while it waits.
#include "shim/io/descriptor.h"
#include "shim/io/dispatch.h"
#include "shim/threads/scheduler/worker.h"
#include "shim/threads/signals/signals.h"

namespace coshim::threads {
namespace {

bool may_look_at_signalfd(const Thread& self, const Call& call) {
  if ((call.number != SYS_read && call.number != SYS_readv) || self.worker().has_own_descriptors) return true;
  const io::DescriptorRef file = io::DescriptorTable::learn(call.get<int>(0));
  return !file || file->kind == io::Kind::kEventFile;
}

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

long look(Thread& self, const Call& call, Handler* serve) {
  self.may_read_signalfd = true;
  SignalSet lent = 0;
  if (has_signal_for_signalfd(self)) {
    self.may_read_signalfd = may_look_at_signalfd(self, call);
    if (self.may_read_signalfd) lent = lend_to_kernel(self, signalfd_signals & self.signals.mask);
  }
  long result = lent != 0 ? io::dispatch_blocking(self, call) : serve(self, call);
  self.may_read_signalfd.store(false, std::memory_order_relaxed);
  if (result == -EINTR && has_signal_for_signalfd(self)) result = -kRestartUnlessHandled;
  if (lent != 0) collect_from_kernel(self, lent);
  return result;
}

}  // namespace

long sys_signalfd(Thread& self, const Call& call) {
  SignalSet signals = 0;
  if (call.get<size_t>(2) == sizeof signals && copy_in(signals, call.get<void*>(1)))
    signalfd_signals |= signals & kAllSignals;
  return self.kernel_call(call);
}

long with_signals_for_signalfd(Thread& self, const Call& call, Handler* serve) {
  Countdown countdown(call);
  long result = look(self, call, serve);
  while (is_restart(result) && has_signal_for_signalfd(self) && !self.worker().is_recalled() &&
         !self.is_signalled(WaitReason::kNone))
    result = look(self, countdown.rest(), serve);
  return result;
}

}  // namespace coshim::threads
