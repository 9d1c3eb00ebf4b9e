// Every system call of a thread's comes here, by a shortcut, the gate or a trap. The busiest go straight to
// their handlers, in line: after a call to the kernel or a switch, each frame costs a mispredicted return.
#pragma once

#include "shim/io/handlers.h"
#include "shim/threads/futex/futex.h"
#include "shim/threads/proc_files.h"
#include "shim/threads/process/seccomp.h"
#include "shim/threads/signals/actions.h"
#include "shim/threads/signals/aftermath.h"
#include "shim/threads/signals/pending.h"
#include "shim/threads/table.h"
#include "shim/threads/worker.h"

namespace coshim::threads {

using Handler = long (*)(Task&, const Call&);

// Serves any call but futex.
long serve(Thread& self, const Call& call);

// Null unless the handler is all that `serve` would run.
inline Handler direct_handler(const Thread& self, long number) {
  if (self.calls_left <= 0 || self.worker().is_dedicated ||
      all_threads_filtered.load(std::memory_order_relaxed)) [[unlikely]]
    return nullptr;
  if (number == SYS_read)
    return signalfd_signals.load(std::memory_order_relaxed) == 0 ? io::sys_read : nullptr;
  if (number == SYS_write)
    return open_name_files.load(std::memory_order_relaxed) == 0 ? io::sys_write : nullptr;
  if (number == SYS_recvfrom) return io::sys_recvfrom;
  if (number == SYS_sendto) return io::sys_sendto;
  return number == SYS_sendmsg ? io::sys_sendmsg : nullptr;
}

// The commonest calls for which `serve` has no handler.
inline bool is_left_to_kernel(long number) {
  return number == SYS_pread64 || number == SYS_pwrite64 || number == SYS_lseek;
}

// May return a restart code, or -kNeedsRegisters.
[[gnu::always_inline]] inline long dispatch(Thread& self, const Call& call) {
  if (self.must_move()) [[unlikely]]
    self.yield();
  const Nanoseconds last_ran = self.last_ran();
  long result = 0;
  if (call.number == SYS_futex) {
    result = sys_futex(self, call);
  } else if (const Handler handler = direct_handler(self, call.number)) {
    --self.calls_left;
    result = handler(self, call);
  } else if (self.calls_left > 0 && is_left_to_kernel(call.number)) {
    --self.calls_left;
    result = self.worker().make_call(self, call, Blocks::kRarely);
  } else {
    result = serve(self, call);
  }
  if (self.id == table.process_id() && handled_signals.load(std::memory_order_relaxed) != 0) [[unlikely]]
    let_signals_overtake(self, call, self.last_ran() != last_ran);
  if (result == -EPIPE || result == -EFBIG || self.met_broken_pipe || !self.loop->is_seated()) [[unlikely]]
    collect_signals_of_write(self, call, result);
  return result;
}

}  // namespace coshim::threads
