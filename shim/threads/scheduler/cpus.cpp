#include "shim/threads/scheduler/cpus.h"

#include <sched.h>

#include <algorithm>

#include "core/memory.h"
#include "shim/status/cgroup.h"
#include "shim/threads/scheduler/monitor.h"
#include "shim/threads/scheduler/pool.h"
#include "shim/threads/scheduler/table.h"

namespace coshim::threads {
namespace {

constexpr Nanoseconds kCheckMainEvery = 10 * kMillisecond;
// taskset -a changes one kernel thread after another.
constexpr Nanoseconds kChangeTakes = 5 * kMillisecond;

struct Affinity {
  // Empty if the machine has more CPUs than a set holds.
  static Affinity of(pid_t id) {
    Affinity affinity;
    raw::call(SYS_sched_getaffinity, id, sizeof affinity.set, &affinity.set);
    return affinity;
  }
  unsigned count() const { return CPU_COUNT(&set); }
  bool operator==(const Affinity& other) const { return CPU_EQUAL(&set, &other.set); }

  cpu_set_t set{};
};

struct Cpus {
  Lock lock;  // for `allowed`
  Affinity allowed;
  cgroup::CpuQuota* quota = nullptr;
  unsigned count = 0;
  Nanoseconds main_checked_at = 0;
  std::atomic<const Worker*> pinned_main = nullptr;
};

COSHIM_PER_PROCESS Cpus state;

Affinity allowed() {
  const Guard guard(state.lock);
  return state.allowed;
}

void allow(const Affinity& affinity) {
  const unsigned count = affinity.count() != 0 ? affinity.count() : kMaxLoops;
  const uint64_t quota = count > 1 && state.quota ? state.quota->cpus() : count;
  const Guard guard(state.lock);
  state.allowed = affinity;
  state.count = std::min<uint64_t>(count, quota);
}

void explain_pinned_main() {
  explain_fallback(
      Line("the main thread has been given its own affinity, so it and those that it starts get "
           "kernel threads of their own"));
}

}  // namespace

void cpus::learn() {
  state.quota = create<cgroup::CpuQuota>();
  allow(Affinity::of(0));
}

void cpus::forget() {
  if (state.quota) destroy(std::exchange(state.quota, nullptr));
}

unsigned cpus::count() { return state.count; }

void cpus::count_again() {
  const Affinity own = Affinity::of(0);
  if (own == allowed() || settings().pin) return allow(own);
  for (const Slot& slot : pool::environment().slots()) {
    const auto* worker = static_cast<Worker*>(slot.loop.load());
    if (worker && Affinity::of(worker->id()) == own) return allow(own);
  }
  // New workers would inherit what was meant for the main thread, so that has a turn to see to it.
  const Guard guard(table.lock);
  if (Thread* main = table.main(); main && !main->bound_to) main->interrupt(nullptr);
}

void cpus::follow_main_affinity(Thread& main, Worker& worker) {
  if (worker.turn_began() - state.main_checked_at < kCheckMainEvery) return;
  state.main_checked_at = worker.turn_began();
  if (settings().pin || process.all_threads_filtered || monitor::id() != main.id) return;
  const Affinity wanted = Affinity::of(main.id);
  if (wanted == allowed() || wanted == Affinity::of(0)) return;
  sleep_while(0, 0, kChangeTakes);
  if (Affinity::of(main.id) == Affinity::of(0)) return;
  Worker* first = monitor::vacate_first_thread(monitor::Parent::kCaller);
  if (!first) return;
  state.pinned_main = first;
  {
    const Guard guard(table.lock);
    main.bound_to = first;
    main.dedicated_for = "has been given its own affinity";
  }
  ++status.dedicated_threads;
  explain_pinned_main();
}

bool cpus::has_own_affinity(const Worker& caller) {
  // The main thread may have had the first kernel thread already, as it does once it has forked.
  if (caller.id() != table.process_id()) return false;
  if (process.all_threads_filtered || caller.is_filtered) return &caller == state.pinned_main;
  if (Affinity::of(0) == Affinity::of(monitor::id())) return false;
  explain_pinned_main();
  return true;
}

void pin_to_slot(Worker& worker) {
  const Affinity all = allowed();
  worker.pinned_slot = worker.slot();
  if (worker.pinned_slot < 0 || all.count() == 0) return;
  unsigned skip = worker.pinned_slot % all.count();
  int cpu = 0;
  while (!CPU_ISSET(cpu, &all.set) || skip-- != 0) ++cpu;
  cpu_set_t one{};
  CPU_SET(cpu, &one);
  raw::call(SYS_sched_setaffinity, 0, sizeof one, &one);
}

// Without the lock, which a forked child may find taken.
void unpin(pid_t id) { raw::call(SYS_sched_setaffinity, id, sizeof state.allowed.set, &state.allowed.set); }

void unpin(Worker& worker) {
  worker.pinned_slot = -1;
  unpin(worker.id());
}

}  // namespace coshim::threads
