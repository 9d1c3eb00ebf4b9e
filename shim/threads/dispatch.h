// Every system call of a thread's comes here, by a shortcut, the gate or a trap. The busiest go straight to
// their handlers, in line: after a call to the kernel or a switch, each frame costs a mispredicted return.
#pragma once

#include "shim/io/dispatch.h"
#include "shim/threads/identity/identity.h"
#include "shim/threads/scheduler/table.h"
#include "shim/threads/scheduler/worker.h"
#include "shim/threads/signals/signals.h"

namespace coshim::threads {

#define HANDLED(name, arguments, blocking, traits, io_handler, handler) Handler handler;
#include "shim/syscalls/table.inc"

// As the mode starts.
void start_deferring();

// Runs the handler that the table names.
long serve(Thread& self, const Call& call);

// Whether the thread parks, and does not block. A seccomp filter on all threads might forbid parking's calls.
inline bool may_park(const Thread& self) {
  return !self.worker().is_dedicated && !process.all_threads_filtered.load(std::memory_order_relaxed);
}

// Whether the handler of a hot call has nothing to add to serve_io at present.
template <Handler* kHandler>
bool only_passes_on() {
  return true;
}
template <>
inline bool only_passes_on<serve_reading>() {
  return signalfd_signals.load(std::memory_order_relaxed) == 0;
}

// For a hot call, the handler in io/, if that is all that `serve` would run. Otherwise null.
[[gnu::always_inline]] inline io::Handler* direct_handler(const Thread& self, long number) {
  if (self.turn.is_spent() || !may_park(self)) [[unlikely]]
    return nullptr;
#define HANDLED(name, arguments, blocking, traits, io_handler, handler) \
  if constexpr (syscalls::has(nr::name, syscalls::kHot))                \
    if (number == nr::name) return only_passes_on<handler>() ? io::io_handler : nullptr;
#include "shim/syscalls/table.inc"
  return nullptr;
}

[[gnu::always_inline]] inline bool is_hot_without_handler(long number) {
#define HANDLED(...)
#define CALL(name, ...)                                  \
  if constexpr (syscalls::has(nr::name, syscalls::kHot)) \
    if (number == nr::name) return true;
#include "shim/syscalls/table.inc"
  return false;
}

// May return a restart code, or -kNeedsRegisters.
[[gnu::always_inline]] inline long dispatch(Thread& self, const Call& call) {
  // A thread that has been given a dedicated worker goes there first.
  if (self.must_move()) [[unlikely]]
    self.yield();
  const Nanoseconds last_ran = self.last_ran();
  long result = 0;
  if (call.number == SYS_futex) {
    if (!(call.get<int>(1) & FUTEX_PRIVATE_FLAG)) io::end_burst(self);
    result = sys_futex(self, call);
  } else if (process.open_thread_files.load(std::memory_order_relaxed) != 0 && may_concern_thread_file(call))
      [[unlikely]] {
    // One of a thread's own files under /proc.
    result = serve_thread_file(self, call, serve);
  } else if (io::Handler* handler = direct_handler(self, call.number)) {
    self.turn.count_call();
    result = handler(self, call);
  } else if (!self.turn.is_spent() && is_hot_without_handler(call.number)) {
    self.turn.count_call();
    if (!syscalls::has(call.number, syscalls::kUnseen)) io::end_burst(self);
    result = self.worker().make_call(self, call, Blocks::kRarely);
  } else {
    result = serve(self, call);
  }
  if (may_route_signals_after(self)) [[unlikely]]
    route_signals_after(self, call, result, self.last_ran() != last_ran);
  if (result == -EPIPE || result == -EFBIG || self.met_broken_pipe || !self.loop->has_slot()) [[unlikely]]
    collect_signals_of_write(self, call, result);
  return result;
}

}  // namespace coshim::threads
