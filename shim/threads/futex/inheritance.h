// Priority-inheritance futexes. The kernel would look the owner up by an id that it has never heard of.
// Coroutines have no priorities, so only the locking is left to do.
#pragma once

#include "shim/threads/futex/buckets.h"

namespace coshim::threads {

bool is_inheritance_command(int command);
long serve_inheritance(Thread& self, const Call& call, int command, clockid_t clock, bool is_shared);

// Gives the lock to its first waiter, or frees it. `marks` is 0 or FUTEX_OWNER_DIED.
void pass_lock_on(FutexWord& word, uint32_t marks, Loop& from);

}  // namespace coshim::threads
