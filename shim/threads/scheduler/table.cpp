#include "shim/threads/scheduler/table.h"

#include <algorithm>
#include <cstring>

#include "core/memory.h"

namespace coshim::threads {
namespace {

constexpr size_t kMostThreads = 1 << 19;
static_assert(kMostThreads <= ThreadIndex::kSlots);
// An id rests this long, so that a late signal for a thread that has ended finds nobody.
constexpr size_t kRestingIds = 2048;

}  // namespace

COSHIM_PER_PROCESS Process process;
COSHIM_PER_PROCESS ThreadTable table;

// Even untouched address space counts towards the program's limits, so it is taken as it is needed.
bool ThreadTable::grow() {
  const size_t capacity = capacity_ == 0 ? 2 * kRestingIds : 2 * capacity_;
  const auto bytes_for = [](size_t slots) {
    return slots * sizeof *slots_ + kIndexes * ThreadIndex::bytes_for(slots);
  };
  auto* slots = static_cast<uintptr_t*>(capacity <= kMostThreads ? map_pages(bytes_for(capacity)) : nullptr);
  if (!slots) return false;
  auto* place = reinterpret_cast<char*>(slots + capacity);
  for (ThreadIndex*& index : indexes_) {
    if (index) std::memcpy(place, index, ThreadIndex::bytes_for(capacity_));
    index = reinterpret_cast<ThreadIndex*>(place);
    place += ThreadIndex::bytes_for(capacity);
  }
  std::copy_n(slots_, used_, slots);
  if (uintptr_t* old = std::exchange(slots_, slots)) unmap_pages(old, bytes_for(capacity_));
  capacity_ = capacity;
  return true;
}

bool ThreadTable::start() {
  if (!grow()) return false;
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
  mark(kWillTake, main, main.signals.offered = kAllSignals);
}

bool ThreadTable::add(Thread& thread) {
  size_t index = used_;
  if (free_count_ > kRestingIds) {
    index = first_free_;
    first_free_ = slots_[index] / 2;
    --free_count_;
  } else if (used_ == capacity_ && !grow()) {
    return false;
  } else {
    ++used_;
  }
  slots_[index] = reinterpret_cast<uintptr_t>(&thread);
  thread.id = base_ + index;
  ++size_;
  mark(kWillTake, thread, thread.signals.offered);
  if (thread.bound_to) mark(kIsDedicated, thread, 1);
  return true;
}

void ThreadTable::remove(Thread& thread) {
  const size_t index = slot_of(thread);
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
