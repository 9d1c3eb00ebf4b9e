#include "shim/overlap/memory.h"

#include <fcntl.h>
#include <malloc.h>
#include <sys/single_threaded.h>

#include <algorithm>
#include <charconv>

#include "core/memory.h"
#include "shim/overlap/server.h"
#include "shim/status/cgroup.h"
#include "shim/status/host.h"

namespace coshim::overlap::memory {
namespace {

constexpr long kUnlimited = 1L << 60;
constexpr Nanoseconds kWorkPerMeasurement = kMillisecond;
constexpr long kHighestThreshold = 32 << 20;
constexpr long kWorthMeasuring = 1 << 20;

// In bytes.
struct Gauge {
  long limit = kUnlimited;
  long least = kUnlimited;  // Memory that malloc keeps counts as used: a handler can take it unseen.
  long used = 0;

  long room() const { return std::max(limit - least, 0L); }
  bool is_over(long more) const { return used + more - least > room() / 4; }
};

constinit Gauge size, data, resident;
PrivateFd* statm = nullptr;
Nanoseconds work = 0;
long heap_end = 0;
bool has_brk_failed = false;
bool maps_every_block = false;
bool is_oldest_waiting = false;
bool has_explained = false;

long read_limit(int resource) { return std::min<rlim64_t>(limit_of(resource).rlim_cur, kUnlimited); }

long room_to_map() { return std::min(size.room(), data.room()); }

// malloc takes blocks below a threshold from the heap, where it cannot wait, and raises that by itself up to
// 32 MiB. mallopt needs the lock that malloc holds once there have been threads.
void set_mmap_threshold(bool to_zero) {
  if (!__libc_single_threaded) return;
  maps_every_block = to_zero;
  const int bytes = std::min(room_to_map() / 16, kHighestThreshold);
  mallopt(M_MMAP_THRESHOLD, to_zero ? 0 : bytes);
  mallopt(M_TRIM_THRESHOLD, 2 * bytes);
}

void measure() {
  work = 0;
  char text[128];
  const char* end = text + std::max(raw::call(SYS_pread64, statm->number(), text, sizeof text, 0), 0L);
  long pages[6] = {};  // size, resident, shared, text, unused, data
  const char* next = text;
  for (long& count : pages) next = std::min(std::from_chars(next, end, count).ptr + 1, end);
  const long page = page_size();
  const long room_before = room_to_map();
  size = {read_limit(RLIMIT_AS), size.least, pages[0] * page};
  data = {read_limit(RLIMIT_DATA), data.least, pages[5] * page};
  resident.used = (pages[1] - pages[2]) * page;
  for (Gauge* gauge : {&size, &data, &resident}) gauge->least = std::min(gauge->least, gauge->used);
  if (room_to_map() != room_before && room_to_map() < 16 * kHighestThreshold) set_mmap_threshold(false);
}

// Between measurements, sizes are estimates that err on the high side.
bool is_over(long more) {
  const auto estimate = [&] { return size.is_over(more) || data.is_over(more) || resident.is_over(0); };
  if (work >= kWorkPerMeasurement || estimate()) measure();
  return estimate();
}

// The oldest may need more than was kept for it. Clients could have come in another order, so it lets the
// younger ones that hold memory finish, as long as one of them can.
bool wait_for_younger(Connection& self, long more) {
  measure();
  const long room = room_to_map();
  const Connection* other = connections.front();
  while (other && other->mapped <= 0) other = other->live_link.next;
  if (!other || more > room || room > kUnlimited / 2) return false;
  is_oldest_waiting = true;
  self.interrupted = false;
  self.arm();
  self.park(WaitReason::kCondition, 0, Deadline::after(10 * kMillisecond));
  is_oldest_waiting = false;
  return true;
}

// A younger handler that has used up the share is sent to mmap for its next block.
long sys_brk(Connection& self, const Call& call) {
  const long result = call.make();
  const long more = result - std::exchange(heap_end, result);
  has_brk_failed = result < call.arguments[0];
  self.mapped += more;
  work = kWorkPerMeasurement;
  if (more > 0 && &self != server->oldest() && is_over(0)) set_mmap_threshold(true);
  return result;
}

}  // namespace

long start() {
  resident.limit = cgroup::memory_limit();
  heap_end = raw::call(SYS_brk, 0);
  statm = create<PrivateFd>();
  if (!statm) return -ENOMEM;
  const long error = statm->adopt(raw::call(SYS_openat, AT_FDCWD, "/proc/self/statm", O_RDONLY | O_CLOEXEC));
  if (error == 0) measure();
  return error;
}

void stop() {
  if (statm) statm->close();
}

void note_work(Nanoseconds length) { work += length; }

bool is_short() {
  if (is_oldest_waiting || !is_over(0)) [[likely]]
    return false;
  if (!std::exchange(has_explained, true))
    explain_fallback(Line("younger connections wait for older ones while memory is short"));
  return true;
}

// glibc's malloc has nothing half done when it maps a large block. It has when it calls brk, and when it
// falls back on mmap because that has failed, so those never wait: the reserve is there for them.
long sys_map(Connection& self, const Call& call, bool may_suspend) {
  if (call.number == SYS_brk) return sys_brk(self, call);
  if (maps_every_block && may_suspend && !has_brk_failed) set_mmap_threshold(false);
  long more = call.number == SYS_munmap ? -call.arguments[1] : call.arguments[1];
  if (call.number == SYS_mremap) more = call.arguments[2] - more;
  may_suspend &= !std::exchange(has_brk_failed, false) && more > 0 && more < kUnlimited;
  if (more >= kWorthMeasuring) work = kWorkPerMeasurement;
  // While it waits, it will release nothing.
  const long held = std::exchange(self.mapped, 0);
  while (may_suspend && &self != server->oldest() && is_over(more) && server->hold_back()) continue;
  long result = call.make();
  while (result == -ENOMEM && may_suspend &&
         (&self == server->oldest() ? wait_for_younger(self, more) : server->hold_back()))
    result = call.make();
  if (raw::failed(result)) more = 0;
  self.mapped = held + more;
  size.used += more;
  data.used += std::max(more, 0L);
  return result;
}

}  // namespace coshim::overlap::memory
