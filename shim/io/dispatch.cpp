#include "shim/io/dispatch.h"

#include <utility>

#include "core/loop.h"
#include "shim/io/descriptor.h"
#include "shim/io/handlers.h"

namespace coshim::io {

long dispatch_blocking(Task& self, const Call& call) {
  switch (call.number) {
    case SYS_socket:
    case SYS_socketpair:
      return sys_socket(self, call);
    case SYS_close:
      return sys_close(self, call);
    case SYS_close_range:
      return sys_close_range(self, call);
    case SYS_dup:
      return sys_dup(self, call);
#ifdef SYS_dup2
    case SYS_dup2:
#endif
    case SYS_dup3:
      return sys_dup2(self, call);
    case SYS_fcntl:
      return sys_fcntl(self, call);
    case SYS_ioctl:
      return sys_ioctl(self, call);
    case SYS_setsockopt:
      return sys_setsockopt(self, call);
    case SYS_getsockopt:
      return sys_getsockopt(self, call);
    case SYS_sendmsg:
    case SYS_sendmmsg:
      Descriptor::share_all();
      return self.kernel_call(call);
    default:
      return self.kernel_call(call);
  }
}

long dispatch(Task& self, const Call& call) {
  if (--self.calls_left < 0) [[unlikely]] {
    self.calls_left = Task::kCallsPerTurn;
    constexpr Nanoseconds kLongestBusyTurn = kMillisecond;
    const bool is_busy = std::exchange(self.transfers, 0) > Task::kCallsPerTurn / 2;
    if (self.loop->is_seated() && !(is_busy && now() - self.loop->turn_began() < kLongestBusyTurn))
      self.yield();
  }
  switch (call.number) {
    case SYS_read:
      return sys_read(self, call);
    case SYS_readv:
      return sys_readv(self, call);
    case SYS_recvfrom:
      return sys_recvfrom(self, call);
    case SYS_recvmsg:
      return sys_recvmsg(self, call);
    case SYS_recvmmsg:
      return sys_recvmmsg(self, call);
    case SYS_write:
      return sys_write(self, call);
    case SYS_writev:
      return sys_writev(self, call);
    case SYS_sendto:
      return sys_sendto(self, call);
    case SYS_sendmsg:
      return sys_sendmsg(self, call);
    case SYS_sendfile:
      return sys_sendfile(self, call);
    case SYS_splice:
      return sys_splice(self, call);
    case SYS_accept4:
      return sys_accept(self, call);
    case SYS_connect:
      return sys_connect(self, call);
    case SYS_ppoll:
      return sys_ppoll(self, call);
    case SYS_pselect6:
      return sys_pselect6(self, call);
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
      return sys_epoll_wait(self, call);
    case SYS_nanosleep:
      return sys_nanosleep(self, call);
    case SYS_clock_nanosleep:
      return sys_clock_nanosleep(self, call);
#ifdef __x86_64__  // Older forms, which only libc's own sites make. The hooks keep to what all kernels have.
    case SYS_accept:
      return sys_accept(self, call);
    case SYS_poll:
      return sys_poll(self, call);
    case SYS_select:
      return sys_select(self, call);
    case SYS_epoll_wait:
      return sys_epoll_wait(self, call);
#endif
    default:
      return dispatch_blocking(self, call);
  }
}

}  // namespace coshim::io
