#include "shim/threads/signals/aftermath.h"

#include "core/loop.h"
#include "shim/io/descriptor.h"
#include "shim/threads/signals/actions.h"
#include "shim/threads/signals/pending.h"
#include "shim/threads/signals/routing.h"
#include "shim/threads/table.h"

namespace coshim::threads {
namespace {

bool may_bring_news(const Call& call, bool has_waited) {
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
    case SYS_poll:
    case SYS_ppoll:
    case SYS_select:
    case SYS_pselect6:
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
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

void let_signals_overtake(Thread& main, const Call& call, bool has_waited) {
  if (may_bring_news(call, has_waited)) route_signals(main.loop);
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
