// The program's threads, by id.
//
// The main thread keeps the pid. The others get ids above any that Linux gives out, and below 2^28 so
// that they fit in a CPU clock's id. Each process starts from its own place in that range, since a
// mutex in shared memory tells its owners apart by id.
//
// Lock order, outermost first: the credentials' lock, the monitor's request_lock, table.lock, futex buckets
// by address, and then core's, as in core/lock.h. This mode's other locks are never held while one of the
// first four is taken. Waking a coroutine may take the pool's lock.
#pragma once

#include <span>

#include "core/lock.h"
#include "shim/threads/scheduler/thread.h"
#include "shim/threads/scheduler/thread_index.h"

namespace coshim::threads {

// Everything here needs `lock` held, and a Thread that it yields stays alive for as long as that is.
class ThreadTable {
 public:
  static constexpr pid_t kFirstInventedId = 1 << 22;
  static bool is_invented(long id) { return id >= kFirstInventedId; }

  // False when memory has run out.
  bool start();
  void add_main(Thread& main);
  // Gives it an id. False when there are too many.
  bool add(Thread& thread);
  void remove(Thread& thread);

  pid_t process_id() const { return process_id_; }
  size_t size() const { return size_; }
  Thread* main() const { return held_in(slots_[0]); }
  Thread* find(pid_t id) const;

  template <class Predicate>
  Thread* find_if(Predicate predicate) const {
    for (const uintptr_t slot : std::span(slots_, used_)) {
      if (Thread* thread = held_in(slot); thread && predicate(*thread)) return thread;
    }
    return nullptr;
  }

  // What threads can be found by, at a cost that does not grow with their number. See ThreadIndex.
  enum Index : uint8_t { kWillTake, kHasPending, kIsDedicated, kIndexes };
  void mark(Index index, const Thread& thread, uint64_t marks) {
    indexes_[index]->mark(slot_of(thread), marks);
  }
  template <class Marks, class Predicate>
  Thread* find_marked(Index index, uint64_t marks, Marks marks_of, Predicate predicate) {
    Thread* thread = nullptr;
    const auto look = [&](size_t slot) -> uint64_t {
      thread = held_in(slots_[slot]);
      return thread ? marks_of(*thread) : 0;
    };
    return indexes_[index]->find(marks, look, [&](size_t) { return predicate(*thread); }) ? thread : nullptr;
  }

  Lock lock;

 private:
  bool grow();
  size_t slot_of(const Thread& thread) const { return thread.id == process_id_ ? 0 : thread.id - base_; }
  static Thread* held_in(uintptr_t slot) { return slot % 2 == 0 ? reinterpret_cast<Thread*>(slot) : nullptr; }

  uintptr_t* slots_ = nullptr;  // a Thread's address, or twice the next free slot's index plus one
  ThreadIndex* indexes_[kIndexes] = {};
  size_t capacity_ = 0;
  size_t used_ = 0;
  size_t size_ = 0;
  size_t first_free_ = 0;
  size_t last_free_ = 0;
  size_t free_count_ = 0;
  pid_t process_id_ = 0;
  pid_t base_ = 0;
};

extern ThreadTable table;

}  // namespace coshim::threads
