// Which memory other processes may share. A futex there must be the kernel's. The call's own flag does
// not tell: glibc leaves it off for pthread_join and for every robust mutex.
#include <sys/mman.h>
#include <sys/shm.h>

#include <charconv>

#include "core/stack.h"
#include "shim/status/text_file.h"
#include "shim/threads/futex/futex.h"
#include "shim/threads/futex/range_set.h"
#include "shim/threads/scheduler/stacks.h"

namespace coshim::threads {
namespace {

// Taking private memory for shared only costs time, so the set errs that way.
COSHIM_PER_PROCESS Lock lock;
COSHIM_PER_PROCESS RangeSet shared;

void note(Loop* from, uintptr_t address, size_t size, bool is_shared) {
  bool noted = false;
  {
    const Guard guard(lock);
    noted = shared.assign(address, (address + size + page_size() - 1) & -page_size(), is_shared);
  }
  if (!noted && is_shared) leave_futexes_to_kernel(from);
}

}  // namespace

void start_mappings() {
  TextFile maps("/proc/self/maps");
  if (!maps.is_open()) note(nullptr, 0, -page_size(), true);
  while (const auto line = maps.next_line()) {
    uintptr_t begin = 0;
    uintptr_t end = 0;
    const char* dash = std::from_chars(line->begin(), line->end(), begin, 16).ptr;
    const char* permissions = std::from_chars(dash + 1, line->end(), end, 16).ptr + 1;
    if (permissions[3] == 's') note(nullptr, begin, end - begin, true);
  }
}

bool is_shared_memory(const void* address) {
  const Guard guard(lock);
  return shared.contains(reinterpret_cast<uintptr_t>(address));
}

long sys_mmap(Thread& self, const Call& call) {
  long result = 0;
  if (!map_stack(self, call, result)) result = self.kernel_call(call);
  if (raw::failed(result)) return result;
  const bool is_shared = call.get<int>(3) & MAP_SHARED;
  note(self.loop, result, call.get<size_t>(1), is_shared);
  if (is_shared) note_ring_mapping(call, result);
  return result;
}

// The set needs no change: whatever is mapped there next is noted then.
long sys_munmap(Thread& self, const Call& call) { return keep_stack(call) ? 0 : self.kernel_call(call); }

long sys_mremap(Thread& self, const Call& call) {
  const bool was_shared = is_shared_memory(call.get<void*>(0));
  const long result = self.kernel_call(call);
  if (!raw::failed(result)) note(self.loop, result, call.get<size_t>(2), was_shared);
  return result;
}

long sys_shmat(Thread& self, const Call& call) {
  const long result = self.kernel_call(call);
  shmid_ds segment{};
  if (!raw::failed(result) && raw::call(SYS_shmctl, call.arguments[0], IPC_STAT, &segment) == 0) {
    note(self.loop, result, segment.shm_segsz, true);
  }
  return result;
}

}  // namespace coshim::threads
