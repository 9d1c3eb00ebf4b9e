// setuid and its family. The kernel changes one thread, so glibc makes the call once in each, and
// aborts if the results differ. Here the first of those calls changes every shared kernel thread, and
// the others are given its result: making it again could fail, or do more.
#include <algorithm>

#include "shim/threads/kernel_state/kernel_state.h"
#include "shim/threads/scheduler/monitor.h"
#include "shim/threads/scheduler/pool.h"

namespace coshim::threads {
namespace {

struct LastChange {
  Lock lock;
  uint32_t version = 0;
  Call call;
  long result = 0;
};

COSHIM_PER_PROCESS LastChange last;

int argument_count(long number) {
  if (number == SYS_setuid || number == SYS_setgid) return 1;
  return number == SYS_setresuid || number == SYS_setresgid ? 3 : 2;
}

bool is_same(const Call& one, const Call& other) {
  return one.number == other.number &&
         std::equal(one.arguments, one.arguments + argument_count(one.number), other.arguments);
}

// On the monitor, so no shared worker starts or is dismissed meanwhile.
long change_everywhere() {
  if (const long error = last.call.make()) return error;
  CrossCall cross_call = {[](CrossCall& self) {
    if (last.call.make() != 0) fatal("kernel threads disagree about a change of credentials");
    --self.outstanding;
  }};
  pool::run_on_workers(cross_call, [](const Worker& worker) { return !worker.is_dedicated; });
  return 0;
}

}  // namespace

long sys_set_credentials(Thread& self, const Call& call) {
  const uintptr_t site = self.registers ? self.registers->instruction_pointer() : self.frame->site;
  if (!arch::is_libc_wrapper(site))
    return call_on_own_kernel_thread(self, call, "changes its own credentials");
  const Guard guard(last.lock);
  if (self.credentials_version == last.version || !is_same(call, last.call)) {
    last.call = call;
    last.result = monitor::run([] { return change_everywhere(); });
    ++last.version;
  }
  self.credentials_version = last.version;
  return self.dedicated_worker() ? call.make() : last.result;
}

}  // namespace coshim::threads
