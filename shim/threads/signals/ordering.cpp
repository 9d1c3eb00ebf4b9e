// Signals that a thread must have met by the time that its call returns.
#include "core/loop.h"
#include "shim/io/descriptor.h"
#include "shim/threads/scheduler/table.h"
#include "shim/threads/signals/signals.h"

namespace coshim::threads {
namespace {

bool may_have_heard_from_outside(const Call& call, bool has_waited) {
  switch (call.number) {
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
      if (!has_waited && table.size() > 1) {
        const io::DescriptorRef file = io::DescriptorTable::find(call.get<int>(0));
        return file && file->kind != io::Kind::kTcp && file->kind != io::Kind::kOther;
      }
      return true;
    case nr::poll:
    case SYS_ppoll:
    case nr::select:
    case SYS_pselect6:
    case nr::epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_recvmmsg:
    case SYS_msgrcv:
    case SYS_mq_timedreceive:
    case nr::semop:
    case nr::semtimedop:
    case SYS_flock:
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
      return true;
    default:
      return false;
  }
}

bool may_have_stopped_short(const Call& call, long count) {
  switch (call.number) {
    case SYS_write:
      return count < call.get<long>(2);
    case SYS_writev:
    case SYS_sendfile:
    case SYS_splice:
    case SYS_vmsplice:
      return true;
    default:
      return false;
  }
}

}  // namespace

long then_route_signals(Thread& self, long result) {
  if (handled_signals.load(std::memory_order_relaxed) != 0) route_signals(self.loop);
  return result;
}

void route_signals_after(Thread& self, const Call& call, bool has_waited) {
  const bool may_change_file =
      call.number != SYS_futex && syscalls::row_of(call.number).blocking != syscalls::kNo;
  if ((process.signals_itself.load(std::memory_order_relaxed) && may_change_file) ||
      (self.id == table.process_id() && may_have_heard_from_outside(call, has_waited)))
    route_signals(self.loop);
}

void collect_signals_of_write(Thread& self, const Call& call, long result) {
  self.met_broken_pipe = false;
  if (result == -EPIPE || result == -EFBIG) {
    collect_from_kernel(self, bit_of(SIGPIPE) | bit_of(SIGXFSZ));
  } else if (result > 0 && may_have_stopped_short(call, result)) {
    collect_from_kernel(self, bit_of(SIGPIPE));
  }
}

}  // namespace coshim::threads
