#include "shim/threads/scheduler/thread.h"

#include "shim/threads/kernel_state/kernel_state.h"
#include "shim/threads/scheduler/recall.h"
#include "shim/threads/scheduler/worker.h"
#include "shim/threads/signals/cancellation.h"
#include "shim/threads/signals/signals.h"

namespace coshim::threads {
namespace {

[[gnu::always_inline]] inline long call_once(Thread& self, const Call& call, Blocks blocks) {
  // Looking at the descriptor takes calls that a seccomp filter might not allow, and makes a record.
  const bool must_not_look = self.worker().is_filtered || self.worker().has_own_descriptors ||
                             process.all_threads_filtered.load(std::memory_order_relaxed);
  if (must_not_look) return self.worker().make_call(self, call, blocks);
  if (const int signal = job_control_signal(call)) return call_terminal(self, call, signal);
  if (call.number == SYS_sendto || call.number == SYS_sendmsg || call.number == SYS_write) {
    if (const auto result = ask_for_task_statistics(self, call)) return *result;
  }
  return self.worker().make_call(self, call, blocks);
}

long call_again(Thread& self, const Call& call) { return call_once(self, call, Blocks::kProbably); }

}  // namespace

// In this mode hooks take a shortcut, or go through libc's own wrappers and so to the gate.
long Thread::serve(const Call&) { fatal("a hook bypassed libc"); }

long Thread::kernel_call(const Call& call, Blocks blocks) {
  if (shortcut.load(std::memory_order_relaxed) == Shortcut::kUncancellable) become_cancellable(*this);
  const Nanoseconds began = relative_timeout_of(call) != 0 ? now() : 0;
  const long result = call_once(*this, call, blocks);
  return worker().is_recalled() ? finish_recalled(*this, call, result, began, call_again) : result;
}

bool Thread::is_signalled(WaitReason reason) {
  if (shortcut.load(std::memory_order_relaxed) == Shortcut::kUncancellable) become_cancellable(*this);
  interrupted = false;
  const bool may_read_signalfd = reason == WaitReason::kRead || reason == WaitReason::kPoll;
  if (signals.deliverable() == 0 && !(may_read_signalfd && has_signal_for_signalfd(*this))) return false;
  interrupted = true;
  return true;
}

Worker* Thread::dedicated_worker() const {
  return static_cast<Worker*>(bound_to.load(std::memory_order_acquire));
}

}  // namespace coshim::threads
