// Signals that a thread must have met by the time that its call returns.
//
// Linux picks a thread as a signal is sent to the process, and no later call of that thread's returns before
// the handler has run. A program can tell which it picks only if the main thread admits the signal, or just
// one other does. So one thread minds each signal, by asking the kernel after its calls, and the rest pay
// nothing.
#include <fcntl.h>

#include "core/loop.h"
#include "shim/io/descriptor.h"
#include "shim/threads/scheduler/table.h"
#include "shim/threads/signals/signals.h"

namespace coshim::threads {
namespace {

// For one that did not park. Asking would add too much to reads of files, and an event loop has asked once
// for its whole batch, after the poll that reported the sockets.
bool is_read_worth_asking(Thread& self, int fd) {
  const io::DescriptorRef file = io::DescriptorTable::find(fd);
  if (file && file->kind == io::Kind::kOther) return file->is_terminal || table.size() == 1;
  if (self.signals.reads_in_batch == 0) return true;
  --self.signals.reads_in_batch;
  return file && file->kind != io::Kind::kTcp;
}

bool may_have_heard_from_outside(Thread& self, const Call& call, long result, bool has_waited) {
  switch (call.number) {
    case nr::poll:
    case SYS_ppoll:
    case nr::select:
    case SYS_pselect6:
    case nr::epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
      self.signals.reads_in_batch = result > 1 ? result : 0;
      return true;
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
      return has_waited || is_read_worth_asking(self, call.get<int>(0));
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendfile:
    case SYS_close:
      return has_waited || result < 0;
    case SYS_futex:
      return has_waited || !(call.get<int>(1) & FUTEX_PRIVATE_FLAG);
    case SYS_fcntl:
      return call.get<int>(1) >= F_GETLK;
    default:
      return has_waited || syscalls::row_of(call.number).blocking >= syscalls::kLong;
  }
}

void stop_minding(Thread& self, SignalSet signals) {
  if (!(self.signals.minded & signals)) return;
  minded_by_others &= ~(self.signals.minded & signals);
  self.signals.minded &= ~signals;
}

// Takes on the signals that nobody minds. False if it is left with none.
bool minds_signals(Thread& self) {
  const SignalSet admitted = handled_signals & kRoutedSignals & ~self.signals.mask;
  if (self.id == table.process_id()) return admitted != 0;
  const SignalSet wanted = admitted & ~minded_by_main;
  stop_minding(self, ~wanted);
  if (wanted & ~minded_by_others) self.signals.minded |= wanted & ~minded_by_others.fetch_or(wanted);
  return self.signals.minded != 0;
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

COSHIM_PER_PROCESS std::atomic<SignalSet> minded_by_main = 0;
COSHIM_PER_PROCESS std::atomic<SignalSet> minded_by_others = 0;

void note_mask(Thread& self, SignalSet mask) {
  if (self.id == table.process_id()) minded_by_main.store(~mask, std::memory_order_release);
  stop_minding(self, mask);
}

long then_route_signals(Thread& self, long result) {
  if (handled_signals.load(std::memory_order_relaxed) != 0) route_signals(self.loop);
  return result;
}

void route_signals_after(Thread& self, const Call& call, long result, bool has_waited) {
  const bool may_change_file =
      call.number != SYS_futex && syscalls::row_of(call.number).blocking != syscalls::kNo;
  if ((process.signals_itself.load(std::memory_order_relaxed) && may_change_file) ||
      (minds_signals(self) && may_have_heard_from_outside(self, call, result, has_waited)))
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
