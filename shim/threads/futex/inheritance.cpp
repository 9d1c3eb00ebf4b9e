// Priority-inheritance futexes. The kernel would look the owner up by an id that it has never heard of.
// Coroutines have no priorities, so only the locking is left to do.
#include <linux/futex.h>

#include "shim/threads/futex/futex.h"

namespace coshim::threads {
namespace {

long lock(Thread& self, FutexWord& word, bool may_wait, Deadline deadline) {
  WaitQueue& bucket = bucket_of(&word);
  const auto id = static_cast<uint32_t>(self.id);
  if ((word & FUTEX_TID_MASK) == id) return -EDEADLK;
  for (FutexWaiter waiter;;) {
    {
      const Guard guard(bucket.lock);
      uint32_t value = word;
      if ((value & FUTEX_TID_MASK) == 0) {
        if (word.compare_exchange_strong(value, value | id)) return 0;
        continue;
      }
      if (!may_wait) return -EAGAIN;
      if (!word.compare_exchange_strong(value, value | FUTEX_WAITERS)) continue;
      waiter.join(bucket, self, &word, FUTEX_BITSET_MATCH_ANY);
    }
    const Wake cause = waiter.wait(deadline);
    if ((word & FUTEX_TID_MASK) == id) return 0;
    if (cause == Wake::kTimeout) return -ETIMEDOUT;
    if (cause == Wake::kInterrupt && self.is_signalled(WaitReason::kFutex)) return -kRestartAlways;
  }
}

}  // namespace

bool is_inheritance_command(int command) {
  return command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2 || command == FUTEX_TRYLOCK_PI ||
         command == FUTEX_UNLOCK_PI;
}

long serve_inheritance(Thread& self, const Call& call, int command, clockid_t clock, bool is_shared) {
  // See shared_mutex.h: here the thread goes by its kernel thread's id.
  if (is_shared && self.dedicated_worker()) {
    const long result = self.kernel_call(call);
    return is_restart(result) ? -kRestartAlways : result;
  }
  auto* word = call.get<FutexWord*>(0);
  uint32_t value = 0;
  if (call.get<uintptr_t>(0) % sizeof value != 0) return -EINVAL;
  if (!copy_in(value, word)) return -EFAULT;
  if (command == FUTEX_UNLOCK_PI) {
    if ((value & FUTEX_TID_MASK) != static_cast<uint32_t>(self.id)) return -EPERM;
    pass_lock_on(*word, 0, *self.loop);
    return 0;
  }
  Deadline deadline;
  if (command == FUTEX_TRYLOCK_PI) return lock(self, *word, false, deadline);
  if (command == FUTEX_LOCK_PI) clock = CLOCK_REALTIME;
  if (const long error = read_deadline(call.get<void*>(3), true, clock, deadline)) return error;
  return lock(self, *word, true, deadline);
}

void pass_lock_on(FutexWord& word, uint32_t marks, Loop& from) {
  WaitQueue& bucket = bucket_of(&word);
  const Guard guard(bucket.lock);
  FutexWaiter* heir = nullptr;
  visit_waiters(bucket, &word, [&](FutexWaiter& waiter) { return (heir = &waiter) == nullptr; });
  word = heir ? marks | FUTEX_WAITERS | static_cast<Thread*>(heir->coroutine)->id : marks;
  if (heir) bucket.wake(*heir, &from);
}

}  // namespace coshim::threads
