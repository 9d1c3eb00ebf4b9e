// ptrace. The kernel obeys only the kernel thread that attached to a tracee or forked it.
#include <sys/ptrace.h>

#include "shim/threads/kernel_state/kernel_state.h"

namespace coshim::threads {

long sys_ptrace(Thread& self, const Call& call) {
  // What is to be traced is usually the next program, and exec runs on the monitor.
  if (call.get<long>(0) == PTRACE_TRACEME && !self.worker().is_dedicated)
    return monitor::run([&] { return call.make(); });
  borrow_kernel_thread(self);
  const long result = self.kernel_call(call);
  if (result < 0 || call.get<long>(0) == PTRACE_DETACH) return_kernel_thread(self);
  return result;
}

}  // namespace coshim::threads
