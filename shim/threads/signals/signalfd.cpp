// A signalfd shows the signals of the kernel thread that asks. So a call that may look at one borrows the
// thread's pending signals, and is interrupted to fetch any that come while it waits.
#include <sys/signalfd.h>
#include <sys/uio.h>

#include <algorithm>
#include <climits>

#include "shim/io/descriptor.h"
#include "shim/io/dispatch.h"
#include "shim/threads/scheduler/worker.h"
#include "shim/threads/signals/countdown.h"
#include "shim/threads/signals/signals.h"

namespace coshim::threads {
namespace {

bool may_look_at_signalfd(const Thread& self, const Call& call) {
  if ((call.number != SYS_read && call.number != SYS_readv) || self.worker().has_own_descriptors) return true;
  const io::DescriptorRef file = io::DescriptorTable::learn(call.get<int>(0));
  return !file || file->kind == io::Kind::kEventFile;
}

// How many signals of one number the call could use. Lending a whole backlog each time would be quadratic.
size_t most_seen_by(const Call& call) {
  if (call.number == SYS_io_uring_enter) return SIZE_MAX;
  size_t size = call.number == SYS_read ? call.get<size_t>(2) : 0;
  if (call.number == SYS_readv) {
    const size_t count = std::min<size_t>(call.get<size_t>(2), IOV_MAX);
    iovec part{};
    for (size_t i = 0; i < count && copy_in(part, call.get<iovec*>(1) + i); ++i) size += part.iov_len;
  }
  return std::max<size_t>(size / sizeof(signalfd_siginfo), 1);
}

long look(Thread& self, const Call& call, Handler* serve) {
  self.may_read_signalfd = true;
  SignalSet lent = 0;
  if (has_signal_for_signalfd(self)) {
    self.may_read_signalfd = may_look_at_signalfd(self, call);
    if (self.may_read_signalfd)
      self.signals.lent = lent =
          lend_to_kernel(self, signalfd_signals & self.signals.mask, most_seen_by(call));
  }
  long result = lent != 0 ? io::dispatch_blocking(self, call) : serve(self, call);
  self.may_read_signalfd.store(false, std::memory_order_relaxed);
  self.signals.lent.store(0, std::memory_order_relaxed);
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
