// Priority-inheritance futexes. The kernel would look the owner up by an id that it has never heard of.
// Coroutines have no priorities, so only the locking is left to do.
//
// In shared memory the kernel serves a thread that goes by a kernel thread's id, unless the owner does not.
// Otherwise the waiter looks again now and then, as an owner in another process cannot wake it.
#include <linux/futex.h>

#include "shim/threads/futex/futex.h"
#include "shim/threads/futex/shared_mutex.h"
#include "shim/threads/kernel_state/kernel_state.h"
#include "shim/threads/scheduler/table.h"
#include "shim/threads/scheduler/worker.h"

namespace coshim::threads {
namespace {

constexpr Nanoseconds kLookAgainAfter = kMillisecond;
constexpr uint32_t kAnyBits = FUTEX_BITSET_MATCH_ANY;

struct AwaitedLock {
  Link<AwaitedLock> link;
  FutexKey key;
};

// A thread that ends looks here for the locks that it holds. Under the table's lock.
COSHIM_PER_PROCESS List<AwaitedLock> awaited_locks;

pid_t owner_in(uint32_t value) { return static_cast<pid_t>(value & FUTEX_TID_MASK); }
pid_t id_of(const FutexWaiter& waiter) { return static_cast<Thread*>(waiter.coroutine)->id; }

// Takes the lock for this id, or else marks it as waited for. Needs its bucket's lock.
bool take_or_mark(FutexWord& word, pid_t id, uint32_t marks) {
  uint32_t value = word;
  while (!word.compare_exchange_weak(value, value | (owner_in(value) == 0 ? id | marks : FUTEX_WAITERS))) {
  }
  return owner_in(value) == 0;
}

// The kernel passes on a lock whose owner has died only to the waiters that it knows of.
void free_if_abandoned(FutexWord& word) {
  uint32_t value = word;
  const pid_t owner = owner_in(value);
  if (owner != 0 && !ThreadTable::is_invented(owner) && raw::call(SYS_kill, owner, 0) == -ESRCH)
    word.compare_exchange_strong(value, FUTEX_OWNER_DIED);
}

long lock(Thread& self, FutexKey key, bool may_wait, Deadline deadline, bool is_shared) {
  WaitQueue& bucket = bucket_of(key);
  FutexWord& word = *key.word();
  if (owner_in(word) == self.id) return -EDEADLK;
  FutexWaiter waiter;
  AwaitedLock awaited = {{}, key};
  for (waiter.lock = key;;) {
    {
      // An owner that is in the table now will find this waiter if it ends.
      const Guard table_guard(table.lock);
      const Guard guard(bucket.lock);
      if (take_or_mark(word, self.id, 0)) return 0;
      if (!is_shared && !process.has_foreign_threads && !table.find(owner_in(word))) return -ESRCH;
      if (!may_wait) return -EAGAIN;
      waiter.join(bucket, self, key, kAnyBits);
      awaited_locks.push_back(awaited);
    }
    const bool looks_again = is_shared && deadline.remaining() > kLookAgainAfter;
    const Wake cause = waiter.wait(looks_again ? Deadline::after(kLookAgainAfter) : deadline);
    {
      const Guard table_guard(table.lock);
      awaited_locks.remove(awaited);
    }
    if (owner_in(word) == self.id) return 0;
    if (cause == Wake::kTimeout && !looks_again) return -ETIMEDOUT;
    if (cause == Wake::kInterrupt && self.is_signalled(WaitReason::kFutex)) return -kRestartAlways;
    if (is_shared) free_if_abandoned(word);
  }
}

long wait_to_be_requeued(Thread& self, const Call& call, Deadline deadline, bool is_shared) {
  const FutexKey key(call, 0);
  WaitQueue& bucket = bucket_of(key);
  FutexWaiter waiter;
  waiter.lock = {call, 4};
  for (;;) {
    {
      const Guard guard(bucket.lock);
      if (!copy_in(waiter.expected, key.word())) return -EFAULT;
      if (waiter.expected != call.get<uint32_t>(2)) return -EAGAIN;
      waiter.join(bucket, self, key, kAnyBits);
    }
    const bool looks_again = is_shared && deadline.remaining() > kLookAgainAfter;
    const Wake cause = waiter.wait(looks_again ? Deadline::after(kLookAgainAfter) : deadline);
    const bool was_requeued = waiter.key == waiter.lock;
    if (was_requeued && owner_in(*waiter.lock.word()) == self.id) return 0;
    if (cause == Wake::kTimeout && !looks_again) return -ETIMEDOUT;
    if (was_requeued) return lock(self, waiter.lock, true, deadline, is_shared) == 0 ? 0 : -EAGAIN;
    if (cause == Wake::kInterrupt && self.is_signalled(WaitReason::kFutex)) return -kRestartAlways;
  }
}

// The first waiter is given the lock if that is free. It and the others otherwise wait for it.
long requeue(Thread& self, const Call& call) {
  const FutexKey from(call, 0);
  const FutexKey to(call, 4);
  const long to_move = call.get<int>(3);
  if (call.get<int>(2) != 1 || to_move < 0) return -EINVAL;
  const TwoBuckets buckets(from, to);
  if (*from.word() != call.get<uint32_t>(5)) return -EAGAIN;
  long count = 0;
  visit_waiters(buckets.first, from, [&](FutexWaiter& waiter) {
    if (waiter.lock != to || owner_in(*to.word()) == id_of(waiter)) {
      count = waiter.lock != to ? -EINVAL : -EDEADLK;
      return false;
    }
    buckets.move(waiter, to);
    if (take_or_mark(*to.word(), id_of(waiter), to_move > 0 ? FUTEX_WAITERS : 0))
      buckets.second.wake(waiter, self.loop);
    return ++count <= to_move;
  });
  return count;
}

bool is_requeue_command(int command) {
  return command == FUTEX_WAIT_REQUEUE_PI || command == FUTEX_CMP_REQUEUE_PI;
}

long emulate(Thread& self, const Call& call, int command, clockid_t clock, bool is_shared) {
  const FutexKey key(call, 0);
  uint32_t value = 0;
  if (clock == CLOCK_REALTIME && command != FUTEX_LOCK_PI2 && command != FUTEX_WAIT_REQUEUE_PI)
    return -ENOSYS;
  if (!is_aligned(call, 0)) return -EINVAL;
  if (!copy_in(value, key.word())) return -EFAULT;
  if (is_requeue_command(command)) {
    if (!is_aligned(call, 4) || key == FutexKey(call, 4)) return -EINVAL;
    if (!is_writable(call.get<void*>(4))) return -EFAULT;
  }
  if (command == FUTEX_CMP_REQUEUE_PI) return requeue(self, call);
  if (command == FUTEX_UNLOCK_PI) {
    if (owner_in(value) != self.id) return -EPERM;
    pass_lock_on(key, 0, *self.loop);
    return 0;
  }
  Deadline deadline;
  if (command == FUTEX_TRYLOCK_PI) return lock(self, key, false, deadline, is_shared);
  if (command == FUTEX_LOCK_PI) clock = CLOCK_REALTIME;
  if (const long error = read_deadline(call.get<void*>(3), true, clock, deadline)) return error;
  return command == FUTEX_WAIT_REQUEUE_PI ? wait_to_be_requeued(self, call, deadline, is_shared)
                                          : lock(self, key, true, deadline, is_shared);
}

// The main thread's id is the first kernel thread's, and other threads borrow one: see shared_mutex.h.
bool goes_by_kernel_id(Thread& self) {
  if (self.id == table.process_id()) return dedicate_alone(self, self.id, kLocksSharedMutex) > 0;
  return self.dedicated_worker() && id_in_libc() == self.worker().id();
}

}  // namespace

bool is_inheritance_command(int command) {
  return command == FUTEX_LOCK_PI || command == FUTEX_LOCK_PI2 || command == FUTEX_TRYLOCK_PI ||
         command == FUTEX_UNLOCK_PI || is_requeue_command(command);
}

long serve_inheritance(Thread& self, const Call& call, int command, clockid_t clock, bool is_shared) {
  if (!is_shared) return emulate(self, call, command, clock, false);
  if (is_requeue_command(command) || !goes_by_kernel_id(self)) {
    const long result = emulate(self, call, command, clock, true);
    // Waiters in other processes are the kernel's.
    const bool has_room = command == FUTEX_CMP_REQUEUE_PI && result >= 0 && result <= call.get<int>(3);
    return has_room ? result + std::max(call.make(), 0L) : result;
  }
  const long result = self.kernel_call(call);
  if (result == -ESRCH && ThreadTable::is_invented(owner_in(*call.get<FutexWord*>(0))))
    return emulate(self, call, command, clock, true);
  return is_restart(result) ? -kRestartAlways : result;
}

void abandon_awaited_locks(pid_t owner, Loop& from) {
  awaited_locks.visit([&](const AwaitedLock& awaited) {
    uint32_t value = 0;
    if (copy_in(value, awaited.key.word()) && owner_in(value) == owner)
      pass_lock_on(awaited.key, FUTEX_OWNER_DIED, from);
    return true;
  });
}

void pass_lock_on(FutexKey key, uint32_t marks, Loop& from) {
  WaitQueue& bucket = bucket_of(key);
  const Guard guard(bucket.lock);
  FutexWaiter* heir = nullptr;
  visit_waiters(bucket, key, [&](FutexWaiter& waiter) { return (heir = &waiter) == nullptr; });
  *key.word() = heir ? marks | FUTEX_WAITERS | id_of(*heir) : marks;
  if (heir) bucket.wake(*heir, &from);
}

}  // namespace coshim::threads
