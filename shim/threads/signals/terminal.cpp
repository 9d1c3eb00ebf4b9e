// Job control. The terminal driver stops a background job only if the calling kernel thread has SIGTTIN
// or SIGTTOU unblocked, and workers block both.
#include <sys/ioctl.h>
#include <termios.h>

#include "shim/io/descriptor.h"
#include "shim/threads/scheduler/worker.h"
#include "shim/threads/signals/signals.h"

namespace coshim::threads {
namespace {

bool changes_terminal(unsigned request) {
  switch (request) {
    case TCSETS:
    case TCSETSW:
    case TCSETSF:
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
  const bool reads = call.number == SYS_read || call.number == SYS_readv;
  if (!reads && call.number != SYS_write && call.number != SYS_writev &&
      !(call.number == SYS_ioctl && changes_terminal(call.get<unsigned>(1))))
    return 0;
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
