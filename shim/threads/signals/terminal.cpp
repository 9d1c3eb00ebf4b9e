// Job control. The terminal driver stops a background job only if the calling kernel thread has SIGTTIN
// or SIGTTOU unblocked, and workers block both.
#include <sys/ioctl.h>
#include <termios.h>

#include "shim/io/descriptor.h"
#include "shim/threads/scheduler/worker.h"
#include "shim/threads/signals/signals.h"

namespace coshim::threads {
namespace {

// TCSETS2, which TCSETSW2 and TCSETSF2 follow. Their structure cannot be declared beside <termios.h>.
constexpr unsigned kSetTermios2 = _IOW('T', 0x2b, char[44]);

bool changes_terminal(unsigned request) {
  switch (request) {
    case TCSETS:
    case TCSETSW:
    case TCSETSF:
    case TCSETA:
    case TCSETAW:
    case TCSETAF:
    case kSetTermios2:
    case kSetTermios2 + 1:
    case kSetTermios2 + 2:
    case TIOCSBRK:
    case TIOCCBRK:
    case TCSBRK:
    case TCSBRKP:
    case TCXONC:
    case TCFLSH:
    case TIOCSPGRP:
    case TIOCSETD:
      return true;
    default:
      return false;
  }
}

bool would_be_signalled(const Call& call, int signal) {
  const int fd = call.get<int>(0);
  pid_t foreground = 0;
  termios modes{};
  // A master side answers for a terminal that is not ours.
  int number = 0;
  if (raw::call(SYS_ioctl, fd, TIOCGPTN, &number) == 0 ||
      raw::call(SYS_ioctl, fd, TIOCGPGRP, &foreground) != 0)
    return false;
  if (foreground <= 0 || foreground == raw::call(SYS_getpgid, 0)) return false;
  return signal == SIGTTIN || call.number == SYS_ioctl ||
         (raw::call(SYS_ioctl, fd, TCGETS, &modes) == 0 && (modes.c_lflag & TOSTOP));
}

}  // namespace

int job_control_signal(const Call& call) {
  // A terminal has no offsets, so a call that gives one fails before job control.
  const bool has_no_offset = call.get<long>(3) == -1;
  const bool reads =
      call.number == SYS_read || call.number == SYS_readv || (call.number == SYS_preadv2 && has_no_offset);
  const bool writes = call.number == SYS_write || call.number == SYS_writev || call.number == SYS_sendfile ||
                      (call.number == SYS_pwritev2 && has_no_offset);
  if (!reads && !writes && !(call.number == SYS_ioctl && changes_terminal(call.get<unsigned>(1)))) return 0;
  const io::DescriptorRef file = io::DescriptorTable::learn(call.get<int>(0));
  return !file || !file->is_terminal ? 0 : reads ? SIGTTIN : SIGTTOU;
}

long call_terminal(Thread& self, const Call& call, int signal) {
  const Action action = action_of(signal);
  const bool is_wanted = !(self.signals.mask & bit_of(signal));
  if (is_wanted && action.has_handler() && would_be_signalled(call, signal)) {
    raw::call(SYS_kill, 0, signal);
    route_signals(self.loop);
    return -kRestartIfAllowed;
  }
  // Stopping needs nothing of the runtime, so the kernel can be left to it.
  const bool stops = is_wanted && action.is_default();
  if (stops) set_kernel_mask(kWorkerMask & ~bit_of(signal));
  const long result = self.worker().make_call(self, call, Blocks::kRarely);
  if (stops) set_kernel_mask(kWorkerMask);
  return result;
}

}  // namespace coshim::threads
