// The vDSO makes a system call of its own for clocks that it cannot read, and that call would trap.
// With threads as coroutines, those clocks take the gate, which is ten times cheaper.
// In queueing's dry run, the time that has been skipped is added.
#include "shim/hooks/clock.h"

#include <sys/time.h>
#include <unistd.h>

#include "shim/hooks/next.h"
#include "shim/queue/dry_run.h"
#include "shim/status/status.h"

namespace coshim::hooks {
namespace {

using queue::dry_run::time_skipped;

constinit Next next, next_clock, next_resolution, next_time, next_gettimeofday;
bool leads_to_libc = false;

bool needs_kernel(clockid_t clock) {
  return clock < 0 || clock == CLOCK_THREAD_CPUTIME_ID || clock == CLOCK_PROCESS_CPUTIME_ID ||
         clock_reader == read_clock_by_call;
}

}  // namespace

void look_up_clock_hook() {
  next.get<void>("clock_gettime");
  next_clock.get<void>("clock");
  next_resolution.get<void>("clock_getres");
  next_time.get<void>("time");
  next_gettimeofday.get<void>("gettimeofday");
}

void find_direct_clock_hook() {
  const auto is_libcs = [](Next& hook, const char* name) {
    return hook.get<void>(name) == libc_function(name);
  };
  leads_to_libc = is_libcs(next, "clock_gettime") && is_libcs(next_clock, "clock") &&
                  is_libcs(next_resolution, "clock_getres");
}

COSHIM_EXPORT int clock_gettime(clockid_t clock, timespec* time) noexcept {
  if (needs_kernel(clock) && leads_to_libc) [[unlikely]]
    return static_cast<int>(syscall(SYS_clock_gettime, clock, time));
  auto* read = next.get<decltype(clock_gettime)>("clock_gettime");
  if (time_skipped == 0 || needs_kernel(clock)) [[likely]]
    return read(clock, time);
  const int result = read(clock, time);
  if (result == 0) *time = to_timespec(to_nanoseconds(*time) + time_skipped);
  return result;
}

COSHIM_EXPORT int clock_getres(clockid_t clock, timespec* time) noexcept {
  if (needs_kernel(clock) && leads_to_libc) return static_cast<int>(syscall(SYS_clock_getres, clock, time));
  return next_resolution.get<decltype(clock_getres)>("clock_getres")(clock, time);
}

// libc's does not come by clock_gettime's hook.
COSHIM_EXPORT clock_t clock() noexcept {
  if (!leads_to_libc) return next_clock.get<decltype(clock)>("clock")();
  timespec time{};
  if (syscall(SYS_clock_gettime, CLOCK_PROCESS_CPUTIME_ID, &time) != 0) return -1;
  return to_nanoseconds(time) / (kSecond / CLOCKS_PER_SEC);
}

COSHIM_EXPORT time_t time(time_t* seconds) noexcept {
  if (time_skipped == 0) [[likely]]
    return next_time.get<decltype(time)>("time")(seconds);
  const time_t result = now(CLOCK_REALTIME) / kSecond;
  return seconds ? *seconds = result : result;
}

COSHIM_EXPORT int gettimeofday(timeval* time, void* zone) noexcept {
  auto* read = next_gettimeofday.get<decltype(gettimeofday)>("gettimeofday");
  if (time_skipped == 0) [[likely]]
    return read(time, zone);
  const int result = read(time, zone);
  const timespec skipped = to_timespec(now(CLOCK_REALTIME));
  *time = {skipped.tv_sec, skipped.tv_nsec / kMicrosecond};
  return result;
}

}  // namespace coshim::hooks
