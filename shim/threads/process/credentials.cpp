#include "shim/threads/process/credentials.h"

#include <algorithm>

#include "shim/threads/monitor.h"
#include "shim/threads/pool.h"
#include "shim/threads/process/dedication.h"
#include "shim/x86_64/entry.h"

namespace coshim::threads {
namespace {

struct LastChange {
  Lock lock;
  uint32_t version = 0;
  Call call;
  long result = 0;
};

constinit LastChange last;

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
  Errand errand = {[](Errand& self) {
    if (last.call.make() != 0) fatal("kernel threads disagree about a change of credentials");
    --self.outstanding;
  }};
  pool::send_errand(errand, [](const Worker& worker) { return !worker.is_dedicated; });
  return 0;
}

}  // namespace

void start_credentials() { new (&last) LastChange; }

long sys_set_credentials(Thread& self, const Call& call) {
  if (is_raw_call(self)) return call_on_own_kernel_thread(self, call, "changes its own credentials");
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
