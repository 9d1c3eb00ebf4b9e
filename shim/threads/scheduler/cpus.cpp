#include "shim/threads/scheduler/cpus.h"

#include <sched.h>

#include <algorithm>

#include "shim/status/cgroup.h"

namespace coshim::threads {
namespace {

cpu_set_t allowed;

}  // namespace

unsigned usable_cpus() {
  allowed = {};
  const unsigned cpus =
      raw::call(SYS_sched_getaffinity, 0, sizeof allowed, &allowed) > 0 ? CPU_COUNT(&allowed) : kMaxLoops;
  return cpus == 1 ? cpus : std::min<uint64_t>(cpus, cgroup::cpu_limit());
}

void pin_to_slot(Worker& worker) {
  worker.pinned_slot = worker.slot();
  if (worker.pinned_slot < 0 || CPU_COUNT(&allowed) == 0) return;
  int skip = worker.pinned_slot % CPU_COUNT(&allowed);
  int cpu = 0;
  while (!CPU_ISSET(cpu, &allowed) || skip-- != 0) ++cpu;
  cpu_set_t one{};
  CPU_SET(cpu, &one);
  raw::call(SYS_sched_setaffinity, 0, sizeof one, &one);
}

void unpin(pid_t id) { raw::call(SYS_sched_setaffinity, id, sizeof allowed, &allowed); }

void unpin(Worker& worker) {
  worker.pinned_slot = -1;
  unpin(worker.id());
}

}  // namespace coshim::threads
