// The kernel threads behind the loops. Only the monitor starts and retires shared ones, so each is
// cloned from a thread whose kernel state no thread of the program's has changed for itself.
#pragma once

#include <sched.h>

#include "core/environment.h"
#include "shim/threads/scheduler/worker.h"

namespace coshim::threads::pool {

// Makes the environment and its first loop. Returns 0 or -errno, with nothing left behind.
long start(unsigned loops);
void set_limit(unsigned loops);
// The program is short of tasks: has spare workers and all loops but one end. True while some have yet to.
bool shed_workers();
Environment& environment();

// Finds a worker for a free slot: a spare one, or else a new one from the monitor.
void fill_slot();
// Takes a worker's slot away, because its turn is going to last. Any thread may call it.
void hand_off(Worker& worker);
// For a worker that has finished a turn without a slot. True once it has one, false to end.
bool wait_for_slot(Worker& worker);

// A worker for one thread alone, cloned from the caller. Null if none can be had.
Worker* start_dedicated();
// One for the calling kernel thread to become.
Worker* make_dedicated();
void dismiss(Worker& dedicated);

// The monitor's. Starts a worker if one is wanted, retires those long spare, and says when to call again.
Nanoseconds adjust_workers(Nanoseconds time);
// After io_uring is used: the end of a kernel thread cancels what it submitted.
void retire_nobody();

inline constexpr uint32_t kKernelThreadFlags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND |
                                               CLONE_THREAD | CLONE_SYSVSEM | CLONE_PARENT_SETTID |
                                               CLONE_CHILD_CLEARTID;

// Starts a kernel thread that shares everything. The kernel keeps its id in `id` until it ends.
long start_kernel_thread(char* stack_top, std::atomic<pid_t>& id, void (*entry)(void*), void* argument);
[[noreturn]] void end_kernel_thread();

bool is_runtime_thread(pid_t id);

// Has the workers that `is_concerned` picks run a cross-call, and waits until they have counted it down.
void run_on_workers(CrossCall& cross_call, bool (*is_concerned)(const Worker&));

template <class Visitor>
void for_each_worker(Visitor visit) {
  for (CountedLoop* loop = status.last_loop; loop; loop = loop->counted_before) {
    if (&loop->environment() == &environment()) visit(static_cast<Worker&>(*loop));
  }
}

}  // namespace coshim::threads::pool
