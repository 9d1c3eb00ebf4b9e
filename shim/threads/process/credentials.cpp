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
long change_everywhere(const Call& call) {
  if (const long error = call.make()) return error;
  const auto is_concerned = [](const Worker& worker) {
    return worker.id() != 0 && !worker.is_dedicated && !worker.is_dismissed;
  };
  pool::for_each_worker([&](Worker& worker) {
    if (!is_concerned(worker)) return;
    worker.errand = &call;
    if (!worker.nudge_regardless()) fatal("cannot change the credentials of every kernel thread");
  });
  pool::for_each_worker([](Worker& worker) {
    while (worker.errand.load()) raw::call(SYS_sched_yield);
  });
  return 0;
}

}  // namespace

void start_credentials() { new (&last) LastChange; }

long sys_set_credentials(Thread& self, const Call& call) {
  if (is_raw_call(self)) return call_on_own_kernel_thread(self, call, "changes its own credentials");
  const Guard guard(last.lock);
  if (self.credentials_version == last.version || !is_same(call, last.call)) {
    last.result = monitor::run([&] { return change_everywhere(call); });
    last.call = call;
    ++last.version;
  }
  self.credentials_version = last.version;
  return self.dedicated_worker() ? call.make() : last.result;
}

void run_errand(Worker& worker) {
  const Call* call = worker.errand.load();
  if (!call || worker.is_running_errand.exchange(true)) return;
  if (worker.errand.load() && call->make() != 0)
    fatal("kernel threads disagree about a change of credentials");
  worker.errand = nullptr;
  worker.is_running_errand = false;
}

}  // namespace coshim::threads
