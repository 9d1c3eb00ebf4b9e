// The vDSO makes a system call of its own for clocks that it cannot read, and that call would trap.
// With threads as coroutines, those clocks take the gate, which is ten times cheaper.
#include "shim/hooks/clock.h"

#include <unistd.h>

#include "shim/hooks/next.h"
#include "shim/status/status.h"

namespace coshim::hooks {
namespace {

constinit Next next;
bool leads_to_libc = false;

bool needs_kernel(clockid_t clock) {
  return clock < 0 || clock == CLOCK_THREAD_CPUTIME_ID || clock == CLOCK_PROCESS_CPUTIME_ID ||
         clock_reader == read_clock_by_call;
}

}  // namespace

void look_up_clock_hook() { next.get<void>("clock_gettime"); }

void find_direct_clock_hook() {
  leads_to_libc = next.get<void>("clock_gettime") == libc_function("clock_gettime");
}

COSHIM_EXPORT int clock_gettime(clockid_t clock, timespec* time) noexcept {
  if (needs_kernel(clock) && leads_to_libc) [[unlikely]]
    return static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  return next.get<decltype(clock_gettime)>("clock_gettime")(clock, time);
}

}  // namespace coshim::hooks
