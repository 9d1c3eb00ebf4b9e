// What the files of this folder offer to each other and to the folders above.
#pragma once

#include <linux/io_uring.h>

#include "shim/threads/futex/buckets.h"

namespace coshim::threads {

// futex.cpp

// Wakes one waiter, as FUTEX_WAKE without the private flag does.
void wake_shared_futex(void* address, Loop& from);

// For when something that we cannot see may wait or wake: from then on every wait is the kernel's.
void leave_futexes_to_kernel(Loop* from);

// Lives while a vfork child runs in this process's memory.
class VforkScope {
 public:
  VforkScope();
  VforkScope(const VforkScope&) = delete;
  ~VforkScope();
};

// For the monitor: passes on the wakes of such a child. Says when to call again.
Nanoseconds wake_for_vfork_children(Nanoseconds time);

// inheritance.cpp

bool is_inheritance_command(int command);
long serve_inheritance(Thread& self, const Call& call, int command, clockid_t clock, bool is_shared);

// For a thread that has left the table: passes on each lock of its that another is waiting for. Needs the
// table's lock.
void abandon_awaited_locks(pid_t owner, Loop& from);
// Gives the lock to its first waiter, or frees it. `marks` is 0 or FUTEX_OWNER_DIED.
void pass_lock_on(FutexKey key, uint32_t marks, Loop& from);

// robust.cpp

// Marks each as abandoned and wakes a waiter, as the kernel does when a thread ends.
bool holds_robust_futex(const Thread& thread);
void release_robust_futexes(Thread& thread, Worker& worker);

// rings.cpp

// An io_uring can wait on futexes and wake them, in the kernel. These follow a ring from its setup, to
// leave futexes to the kernel before it first does.
void note_ring(int fd, const io_uring_params& parameters, Loop* from);
void note_ring_mapping(const Call& mmap_call, long address);
void look_for_futex_requests(const Call& enter_call, Loop* from);
// Whether it is known to work alike whichever kernel thread submits.
bool is_ordinary_ring(int fd);

// mappings.cpp

void start_mappings();
bool is_shared_memory(const void* address);

}  // namespace coshim::threads
