// One of the program's threads, as a coroutine with the stack and thread pointer that glibc made for it.
#pragma once

#include <sys/types.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <utility>

#include "core/list.h"
#include "shim/arch/arch.h"
#include "shim/io/signals.h"
#include "shim/io/task.h"
#include "shim/syscalls/table.h"
#include "shim/threads/scheduler/process.h"

namespace coshim::threads {

class Thread;
class Worker;
struct StackMapping;

using Handler = long(Thread& self, const Call& call);

// The kernel has our handler for these. For all the others it has the program's own action, but every
// kernel thread blocks them, so they wait there until they are routed to a coroutine.
inline constexpr SignalSet kOwnedSignals = kFaultSignals | bit_of(kKickSignal);
inline constexpr SignalSet kRoutedSignals = kAllSignals & ~kOwnedSignals;
inline constexpr SignalSet kWorkerMask = kRoutedSignals;

// Whether a thread is in a shortcut, and what that has done about cancellation. It alone changes this:
//   kNone -> kUncancellable as it enters, -> kCancellable before it may block unseen, -> kNone as it leaves
enum class Shortcut : uint8_t { kNone, kUncancellable, kCancellable };

struct QueuedSignal {
  Link<QueuedSignal> link;
  siginfo_t info;
  bool is_routed = false;  // it was sent to the process
};

struct ThreadSignals {
  std::atomic<SignalSet> mask = 0;
  SignalSet minded = 0;  // see signals/ordering.cpp
  unsigned reads_in_batch = 0;
  // These six change under the table's lock.
  std::atomic<SignalSet> offered = 0;  // those for which routing would find it
  std::atomic<SignalSet> pending = 0;
  std::atomic<SignalSet> routed = 0;      // those of `pending` that were sent to the process
  std::atomic<SignalSet> called_for = 0;  // the process's, which it is to fetch from the kernel
  SignalSet awaited = 0;                  // by sigtimedwait
  List<QueuedSignal> queue;

  std::atomic<SignalSet> admitted_by_poll = 0;  // blocked again if the poll finds a descriptor ready
  std::atomic<SignalSet> lent = 0;              // to the kernel, so a signalfd needs no more of them
  std::atomic<SignalSet> before_call = 0;       // Linux would have handled them before the call in hand began
  SignalSet mask_to_restore = 0;                // after sigsuspend and its like, if has_mask_to_restore
  stack_t alternate_stack = {nullptr, SS_DISABLE, 0};

  SignalSet deliverable() const { return (pending | called_for) & ~mask; }
};

// The program's own PR_SET_SYSCALL_USER_DISPATCH.
struct UserDispatch {
  bool is_on = false;
  uintptr_t start = 0;  // of the code whose calls are let through
  size_t length = 0;
  const char* selector = nullptr;
};

class Thread final : public DeferringTask {
 public:
  using DeferringTask::DeferringTask;

  // These three need all of the mode, and so are in threads/thread.cpp.
  long serve(const Call& call) override;
  long kernel_call(const Call& call, Blocks blocks = Blocks::kRarely) override;
  bool is_signalled(WaitReason reason) override;
  bool can_block_alone() const override {
    return !process.is_short_of_workers.load(std::memory_order_relaxed);
  }
  void note_broken_pipe() override { met_broken_pipe = true; }

  inline Worker& worker() const;  // in worker.h
  // The kernel thread that it has to itself, if any.
  Worker* dedicated_worker() const;
  // Whether it has one, and is still running elsewhere.
  bool must_move() const {
    const Loop* own = bound_to.load(std::memory_order_relaxed);
    return own && own != loop;
  }

  void* thread_pointer = nullptr;
  // While this is set, a signal handler of ours leaves the thread alone, so it cannot change loops.
  std::atomic<bool> in_runtime = true;
  std::atomic<Shortcut> shortcut = Shortcut::kNone;
  bool changes_thread_pointer = false;
  bool has_exited = false;
  bool met_broken_pipe = false;
  bool has_mask_to_restore = false;
  bool has_result = false;  // its call has been served, and it traps only to take a signal
  bool is_creating_thread = false;
  bool is_on_stack = false;                     // see placement.h
  std::atomic<bool> may_read_signalfd = false;  // in the call in hand
  arch::ThreadState processor;
  Nanoseconds cpu_time = 0;  // in the turns before this one
  ThreadSignals signals;

  GateFrame* frame = nullptr;      // of the call in hand, unless that is a trap or a shortcut
  Registers* registers = nullptr;  // while it is in a trap
  long result = 0;
  pid_t id = 0;
  long timer_slack = 0;  // only to be read back; 0 is the kernel's
  uint32_t credentials_version = 0;
  uint32_t ring_submissions = 0;  // that the monitor has made for it
  int* id_to_clear = nullptr;
  void* robust_list = nullptr;
  void* robust_list_in_kernel = nullptr;  // once it has a kernel thread for its mutexes
  StackMapping* stack = nullptr;
  StackMapping* stack_for_child = nullptr;
  std::atomic<Nanoseconds> cpu_time_reported = 0;
  char name[16] = {};
  std::atomic<const char*> dedicated_for = nullptr;  // completes "a thread ...", for the inspector
  UserDispatch user_dispatch;
};

}  // namespace coshim::threads
