#include "shim/threads/scheduler/table.h"

#include <sys/mman.h>

#include "core/memory.h"

namespace coshim::threads {
namespace {

constexpr size_t kMostThreads = 1 << 19;
// An id rests this long, so that a late signal for a thread that has ended finds nobody.
constexpr size_t kRestingIds = 2048;

}  // namespace

COSHIM_PER_PROCESS Process process;
COSHIM_PER_PROCESS ThreadTable table;

bool ThreadTable::start() {
  slots_ = static_cast<uintptr_t*>(map_pages(kMostThreads * sizeof *slots_, MAP_NORESERVE));
  if (!slots_) return false;
  process_id_ = static_cast<pid_t>(raw::call(SYS_getpid));
  // Multiples of the golden ratio spread neighbouring pids as far apart as can be.
  const uint64_t fraction = static_cast<uint32_t>(process_id_) * 0x9e3779b9U;
  base_ = kFirstInventedId + (fraction * ((1 << 28) - kFirstInventedId - kMostThreads) >> 32);
  return true;
}

void ThreadTable::add_main(Thread& main) {
  main.id = process_id_;
  slots_[0] = reinterpret_cast<uintptr_t>(&main);
  used_ = size_ = 1;
}

bool ThreadTable::add(Thread& thread) {
  size_t index = used_;
  if (free_count_ > kRestingIds) {
    index = first_free_;
    first_free_ = slots_[index] / 2;
    --free_count_;
  } else if (used_ == kMostThreads) {
    return false;
  } else {
    ++used_;
  }
  slots_[index] = reinterpret_cast<uintptr_t>(&thread);
  thread.id = base_ + index;
  ++size_;
  return true;
}

void ThreadTable::remove(Thread& thread) {
  const size_t index = thread.id == process_id_ ? 0 : thread.id - base_;
  slots_[index] = 1;
  --size_;
  if (index == 0) return;
  if (free_count_++ == 0) {
    first_free_ = index;
  } else {
    slots_[last_free_] = 2 * index + 1;
  }
  last_free_ = index;
}

Thread* ThreadTable::find(pid_t id) const {
  if (id == process_id_) return main();
  return id > base_ && static_cast<size_t>(id - base_) < used_ ? held_in(slots_[id - base_]) : nullptr;
}

}  // namespace coshim::threads
