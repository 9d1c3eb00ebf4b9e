// clone and its relatives: new threads, new processes, and the rare things in between.
//
// A child that is not a pthread leaves the runtime at once: the kernel gets the thread's own mask,
// actions and alternate stack, and its calls pass straight through. A forked child starts a runtime of
// its own if it ever needs one.
#include <linux/sched.h>
#include <sys/prctl.h>

#include <array>
#include <optional>

#include "core/memory.h"
#include "shim/io/catch_up.h"
#include "shim/threads/futex/futex.h"
#include "shim/threads/kernel_state/kernel_state.h"
#include "shim/threads/process/lifetime.h"
#include "shim/threads/scheduler/cpus.h"
#include "shim/threads/scheduler/pool.h"
#include "shim/threads/scheduler/table.h"
#include "shim/threads/scheduler/worker.h"
#include "shim/threads/signals/signals.h"

namespace coshim::threads {
namespace {

// Here `stack` + `stack_size` is the child's stack pointer in either form of the call.
long read_request(const Call& call, clone_args& request) {
  if (call.number == SYS_clone3) {
    const auto size = call.get<size_t>(1);
    if (size < CLONE_ARGS_SIZE_VER0) return -EINVAL;
    if (size > sizeof request) return -E2BIG;
    return coshim_user_copy(&request, call.get<void*>(0), size) ? 0 : -EFAULT;
  }
  if (call.number != SYS_clone) {
    request.flags = call.number == nr::vfork ? CLONE_VM | CLONE_VFORK : 0;
    return 0;
  }
  request.flags = call.get<uint32_t>(0) & ~CSIGNAL;
  request.stack = call.arguments[1];
  request.parent_tid = call.arguments[2];
  request.child_tid = call.arguments[arch::kCloneChildId];
  request.tls = call.arguments[arch::kCloneThreadPointer];
  return 0;
}

// All that a child needs, since its parent's thread may have gone by the time it runs.
struct ChildState {
  Registers* registers;
  uint64_t flags;
  SignalSet mask;
  stack_t alternate_stack;
  std::array<char, 16> name;
  bool is_pinned;
  pid_t forker;
};

[[noreturn]] void start_child(void* argument) {
  const auto& child = *static_cast<ChildState*>(argument);
  const uint64_t flags = child.flags;
  if (!(flags & CLONE_SIGHAND)) {
    for_each_signal(kOwnedSignals, [&](int signal) {
      if (!(flags & CLONE_CLEAR_SIGHAND) || action_of(signal).is_ignore()) restore_program_action(signal);
    });
  }
  if (!(flags & CLONE_VM)) {
    arch::set_gate_caller(nullptr);
    abandon_allocations();
    PrivateFd::unlock_after_fork(!(flags & CLONE_FILES));
    reset_status_in_child();
    // The runtime's descriptors stay open in a shared table, and are not this process's to guard.
    if (flags & CLONE_FILES) status.mode = Mode::kNative;
  }
  if ((flags & CLONE_VM) && !(flags & CLONE_THREAD)) note_child(raw::call(SYS_getpid), child.forker);
  if (child.is_pinned) unpin(0);
  raw::call(SYS_prctl, PR_SET_NAME, child.name.data());
  child.registers->load(child.mask, child.alternate_stack);
}

long start_other(Thread& self, const Call& call, clone_args request) {
  Registers* registers = self.registers->copy();
  if (!registers) return -ENOMEM;
  registers->set_result(0);
  if (request.stack != 0) registers->set_stack_pointer(request.stack + request.stack_size);
  const bool shares_memory = request.flags & CLONE_VM;
  const bool runs_beside_us = shares_memory && !(request.flags & CLONE_VFORK);
  Worker& worker = self.worker();
  auto* child = new (registers->stack_top() - sizeof(ChildState))
      ChildState{registers,
                 request.flags,
                 self.signals.mask,
                 runs_beside_us ? stack_t{nullptr, SS_DISABLE, 0} : self.signals.alternate_stack,
                 std::to_array(self.name),
                 worker.pinned_slot >= 0,
                 self.id};
  request.stack_size = 4096;
  request.stack = reinterpret_cast<uintptr_t>(child) - request.stack_size;
  // A child of fork or vfork starts below its parent's frames, which are out of use for it.
  Call real = call;
  if (call.number == SYS_clone3) real = call.with(0, &request);
  if (call.number == SYS_clone) real = call.with(1, child);

  io::share_all();
  if (runs_beside_us || (request.flags & CLONE_FILES)) io::stop_deferring();
  if (runs_beside_us) leave_futexes_to_kernel(self.loop);
  if (request.flags & CLONE_THREAD) process.has_foreign_threads = true;
  // A child in our memory has this thread's TLS. If it stays, this thread's calls all come as traps.
  void* gate_caller = arch::gate_caller();
  if (shares_memory && !(request.flags & CLONE_SETTLS)) arch::set_gate_caller(nullptr);
  std::optional<VforkScope> vfork_scope;
  if (shares_memory && !runs_beside_us) vfork_scope.emplace();
  worker.begin_quiet_call();
  set_kernel_mask(kAllSignals);
  if (!shares_memory) {
    table.lock.lock();
    PrivateFd::lock_for_fork();
  }
  const long result = arch::clone(&real, start_child, child);
  if (!shares_memory) {
    if (result > 0) note_child(result, self.id);
    PrivateFd::unlock_after_fork(false);
    table.lock.unlock();
  }
  set_kernel_mask(kWorkerMask);
  worker.end_call();
  if (result > 0) worker.must_stay = true;
  io::share_all();
  if (runs_beside_us && result > 0) return result;
  arch::set_gate_caller(gate_caller);
  registers->release();
  return result;
}

// Whoever runs or wakes a coroutine writes to its stack, and may have no right to the key.
bool has_stack_under_key(const clone_args& request) {
  if (!arch::is_under_protection_key(reinterpret_cast<char*>(request.stack + request.stack_size) - 1))
    return false;
  explain_fallback(
      Line("a thread has its stack under a protection key, so it gets a kernel thread of its own"));
  return true;
}

}  // namespace

long sys_clone(Thread& self, const Call& call) {
  clone_args request{};
  if (const long error = read_request(call, request)) return error;
  if (is_pthread(request) && !has_stack_under_key(request)) return start_thread(self, request);
  if (!self.registers) return -kNeedsRegisters;
  if (!(request.flags & CLONE_THREAD)) borrow_kernel_thread(self);
  long result = start_other(self, call, request);
  if (result < 0) return_kernel_thread(self);
  // The runtime may have the last tasks that the limit allows. One is free soon after its id is cleared.
  for (int tries = 0, waits = 0; result == -EAGAIN && tries < 4 && waits < 1000; ++waits) {
    tries = pool::shed_workers() ? 0 : tries + 1;
    self.arm();
    self.park(WaitReason::kSleep, 0, Deadline::after(kMillisecond));
    result = start_other(self, call, request);
  }
  return result;
}

}  // namespace coshim::threads
