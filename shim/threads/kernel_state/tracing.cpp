// ptrace. The kernel obeys only the kernel thread that attached to a tracee or forked it.
#include "shim/threads/scheduler/monitor.h"
#include "shim/threads/scheduler/pool.h"

namespace coshim::threads {
namespace {

struct Attempt : CrossCall {
  const Call* call;
  std::atomic<long> result = -ESRCH;
};

// The monitor does the attaching. A child that asked to be traced belongs to a worker that has forked.
long try_each_tracer(const Call& call) {
  if (const long result = call.make(); result != -ESRCH) return result;
  Attempt attempt = {{[](CrossCall& cross_call) {
                       auto& self = static_cast<Attempt&>(cross_call);
                       if (const long result = self.call->make(); result != -ESRCH) self.result = result;
                       --self.outstanding;
                     }},
                     &call};
  pool::run_on_workers(attempt,
                       [](const Worker& worker) { return worker.must_stay && !worker.has_own_state; });
  return attempt.result;
}

}  // namespace

long sys_ptrace(Thread& self, const Call& call) {
  // Another kernel thread would not be bound by what this one has given up.
  if (self.worker().has_own_state || process.all_threads_filtered) return self.kernel_call(call);
  return monitor::run([&] { return try_each_tracer(call); });
}

}  // namespace coshim::threads
