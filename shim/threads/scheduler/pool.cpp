#include "shim/threads/scheduler/pool.h"

#include <sys/resource.h>
#include <sys/wait.h>

#include <algorithm>
#include <memory>

#include "core/memory.h"
#include "shim/status/host.h"
#include "shim/threads/scheduler/cpus.h"
#include "shim/threads/scheduler/monitor.h"

namespace coshim::threads::pool {
namespace {

constexpr Nanoseconds kRetireAfter = 2 * kSecond;
constexpr Nanoseconds kSheddingLasts = 100 * kMillisecond;
constexpr Nanoseconds kRetryAfter = 2 * kMillisecond;

struct Pool {
  Environment* environment = nullptr;
  Lock lock;
  List<Worker> spare;  // the most recently used first
  List<Worker> ended;  // their memory is used again once the kernel has cleared their ids
  std::atomic<bool> wants_worker = false;
  std::atomic<Nanoseconds> sheds_until = 0;
  Nanoseconds retry_at = 0;  // after failing to start one
  std::atomic<bool> retires_nobody = false;
};

COSHIM_PER_PROCESS Pool pool;

void discard(Worker& worker) {
  const Guard guard(pool.lock);
  pool.ended.push_back(worker);
}

Worker* make_worker(bool dedicated) {
  Worker* worker = nullptr;
  {
    const Guard guard(pool.lock);
    if (!pool.ended.empty() && pool.ended.front()->id() == 0) worker = pool.ended.pop_front();
  }
  if (!worker) worker = create<Worker>(*pool.environment);
  if (!worker) return nullptr;
  worker->is_dedicated = dedicated;
  if (worker->prepare()) return worker;
  discard(*worker);
  return nullptr;
}

[[noreturn]] void worker_main(void* argument) {
  auto& worker = *static_cast<Worker*>(argument);
  if (!worker.is_dedicated) monitor::note_busy(now());
  worker.work();
  set_kernel_mask(kAllSignals);
  discard(worker);
  end_kernel_thread();
}

long launch(Worker& worker) {
  const long result = start_kernel_thread(worker.stack.top, worker.kernel_id, worker_main, &worker);
  if (result >= 0) return 0;
  worker.release_slot();
  discard(worker);
  return result;
}

long start_loop() {
  Worker* worker = make_worker(false);
  if (!worker) return -ENOMEM;
  if (worker->acquire_slot()) return launch(*worker);
  discard(*worker);
  return 0;
}

// All are opened at the start, since opening one later would take a number that the program may be counting
// on. Each has three descriptors, which must be few beside the program's limit.
size_t count_sets(unsigned loops) {
  constexpr rlim64_t kDescriptorsForEach = 256;
  return std::clamp<size_t>(limit_of(RLIMIT_NOFILE).rlim_max / kDescriptorsForEach, 1,
                            std::min(loops, Poller::kMostSets));
}

void prefetch(const Coroutine& coroutine) {
  const auto& thread = static_cast<const Thread&>(coroutine);
  prefetch_bytes(&thread, sizeof thread);
  prefetch_bytes(static_cast<char*>(thread.thread_pointer) + arch::kHotThreadOffset, arch::kHotThreadBytes);
}

// When the kernel gives no more threads, those that there are must be shared. The longest turn goes first.
void recall_worker() {
  for (Nanoseconds tried = 0;;) {
    Worker* oldest = nullptr;
    for_each_worker([&](Worker& worker) {
      if (worker.current() && !worker.is_dedicated && worker.turn_began() > tried &&
          (!oldest || worker.turn_began() < oldest->turn_began()))
        oldest = &worker;
    });
    if (!oldest) return;
    tried = oldest->turn_began();
    if (oldest->recall()) return;
  }
}

bool has_children_of_own() {
  siginfo_t info;
  return raw::call(SYS_waitid, P_ALL, 0, &info, WEXITED | WNOHANG | WNOWAIT | __WALL | __WNOTHREAD,
                   nullptr) != -ECHILD;
}

void wait_as_spare(Worker& worker) {
  bool was_empty = false;
  {
    const Guard guard(pool.lock);
    worker.spare_since = now();
    was_empty = pool.spare.empty();
    pool.spare.push_front(worker);
  }
  if (was_empty) monitor::wake_by(worker.spare_since + kRetireAfter);
  // It may have taken a wake-up that was meant for a loop with a slot.
  if (environment().has_queued_work()) environment().wake_another_loop();
  worker.doorbell.wait();
}

bool wake_spare() {
  Worker* worker = nullptr;
  {
    const Guard guard(pool.lock);
    worker = pool.spare.front();
    if (!worker) return false;
    if (!worker->acquire_slot()) return true;
    pool.spare.remove(*worker);
  }
  worker->doorbell.ring();
  return true;
}

}  // namespace

long start(unsigned loops) {
  const size_t count = count_sets(loops);
  auto* slots = static_cast<Slot*>(map_pages(kMaxLoops * sizeof(Slot)));
  auto* sets = static_cast<Poller::Set*>(map_pages(count * sizeof(Poller::Set)));
  if (!slots || !sets) return -ENOMEM;
  std::uninitialized_value_construct_n(sets, count);
  const Environment::Owner owner = {fill_slot, monitor::note_idle, monitor::note_busy, prefetch};
  pool.environment = create<Environment>(std::span(slots, kMaxLoops), std::span(sets, count), owner);
  if (!pool.environment) return -ENOMEM;
  set_limit(loops);
  long result = pool.environment->open();
  if (result == 0) result = start_loop();
  if (result == 0) return 0;
  destroy(pool.environment);
  std::destroy_n(sets, count);
  return result;
}

void set_limit(unsigned loops) {
  if (loops > 1 && pool.sheds_until != 0 && now() < pool.sheds_until) loops = 1;
  environment().set_limit(loops);
  status.loops = loops;
}

bool shed_workers() {
  if (pool.retires_nobody) return false;
  pool.sheds_until = now() + kSheddingLasts;
  set_limit(1);
  environment().wake_another_loop();
  monitor::wake();
  bool any = false;
  for_each_worker([&](const Worker& worker) {
    const bool is_needed = worker.slot() == 0 || worker.current() || worker.is_dedicated || worker.must_stay;
    any |= worker.id() != 0 && (worker.is_dismissed || !is_needed);
  });
  return any;
}

Environment& environment() { return *pool.environment; }

void fill_slot() {
  if (!pool.wants_worker && !wake_spare() && !pool.wants_worker.exchange(true)) monitor::wake();
}

void hand_off(Worker& worker) {
  if (!worker.release_slot()) return;
  worker.deferrer.burst.push_for_owner();
  ++status.handoffs;
  if (settings().pin) unpin(worker);
  if (environment().has_abandoned_slot()) {
    fill_slot();
  } else if (!environment().has_idle_loop() || environment().has_queued_work()) {
    environment().wake_another_loop();
  }
}

bool wait_for_slot(Worker& worker) {
  const bool is_wanted = !environment().has_idle_loop() || environment().has_abandoned_slot();
  if (!is_wanted || !worker.acquire_slot()) {
    // One that has forked is woken without a slot, to see whether it may go next time.
    for (wait_as_spare(worker); !worker.has_slot() && !worker.is_dismissed; wait_as_spare(worker))
      worker.must_stay = worker.must_stay && has_children_of_own();
  }
  monitor::note_busy(now());
  return !worker.is_dismissed;
}

Worker* make_dedicated() { return make_worker(true); }

Worker* start_dedicated() {
  Worker* worker = make_dedicated();
  return worker && launch(*worker) == 0 ? worker : nullptr;
}

void dismiss(Worker& dedicated) {
  dedicated.is_dismissed = true;
  dedicated.wake();
}

Nanoseconds adjust_workers(Nanoseconds time) {
  if (pool.wants_worker && time < pool.retry_at) return pool.retry_at;
  if (pool.wants_worker.exchange(false) && environment().has_free_slot() && !wake_spare()) {
    process.is_short_of_workers = start_loop() != 0;
    if (process.is_short_of_workers) {
      environment().share_abandoned_slots();
      pool.wants_worker = environment().has_abandoned_slot();
      if (environment().active_loops() == 0) {
        pool.wants_worker = true;
        recall_worker();
      }
      return pool.retry_at = time + kRetryAfter;
    }
  }
  // Several may have been abandoned while it was wanted only once.
  if (environment().has_abandoned_slot()) {
    pool.wants_worker = true;
    return time;
  }
  Nanoseconds next = kNever;
  if (pool.retires_nobody) return next;
  const Guard guard(pool.lock);
  pool.spare.visit([&](Worker& worker) {
    if (worker.must_stay && process.all_threads_filtered) return true;
    if (time < worker.spare_since + kRetireAfter && (time > pool.sheds_until || worker.must_stay)) {
      next = worker.spare_since + kRetireAfter;
    } else {
      pool.spare.remove(worker);
      worker.is_dismissed = !worker.must_stay;
      worker.doorbell.ring();
    }
    return true;
  });
  return next;
}

void run_on_workers(CrossCall& cross_call, bool (*is_concerned)(const Worker&)) {
  for_each_worker([&](Worker& worker) {
    if (worker.id() == 0 || worker.is_dismissed || !is_concerned(worker)) return;
    ++cross_call.outstanding;
    worker.cross_call = &cross_call;
    if (!worker.kick(nullptr, /*even_in_call=*/true)) fatal("a kernel thread cannot be signalled");
  });
  while (cross_call.outstanding != 0) raw::call(SYS_sched_yield);
}

bool is_runtime_thread(pid_t id) {
  bool found = id == monitor::id();
  for_each_worker([&](const Worker& worker) { found |= worker.id() == id; });
  return found;
}

void retire_nobody() { pool.retires_nobody = true; }

long start_kernel_thread(char* stack_top, std::atomic<pid_t>& id, void (*entry)(void*), void* argument) {
  const Call call = Call::of(SYS_clone, kKernelThreadFlags, stack_top, &id).with(arch::kCloneChildId, &id);
  const long result = arch::clone(&call, entry, argument);
  if (result > 0)
    status.kernel_threads_peak = std::max<uint64_t>(status.kernel_threads_peak, ++status.kernel_threads);
  return result;
}

void end_kernel_thread() {
  --status.kernel_threads;
  for (;;) raw::call(SYS_exit, 0);
}

}  // namespace coshim::threads::pool
