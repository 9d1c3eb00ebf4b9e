// Mutexes and condition variables that are built on the priority-inheritance futexes, as librtpi's are.
#include "tests/behaviour/harness.h"

static struct { atomic_int lock, condition, waiting, woken, total; } * state;
static int flag;

static void lock(void) {
  if (!atomic_compare_exchange_strong(&state->lock, &(int){0}, gettid()))
    CHECK_0(futex(&state->lock, FUTEX_LOCK_PI | flag, 0, NULL));
}

static void unlock(void) {
  CHECK_EQ(state->lock & FUTEX_TID_MASK, gettid());
  if (!atomic_compare_exchange_strong(&state->lock, &(int){gettid()}, 0))
    CHECK_0(futex(&state->lock, FUTEX_UNLOCK_PI | flag, 0, NULL));
}

static long wait_for(int value, const struct timespec* deadline) {
  return syscall(SYS_futex, &state->condition, FUTEX_WAIT_REQUEUE_PI | flag, value, deadline, &state->lock,
                 0);
}

static void await_broadcast(void) {
  lock();
  ++state->waiting;
  unlock();
  if (wait_for(0, NULL) != 0) {
    CHECK_EQ(errno, EAGAIN);
    lock();
  }
  ++state->woken;
  unlock();
}

static void broadcast(bool holds_lock) {
  pthread_t waiters[3];
  memset(state, 0, sizeof *state);
  for (int i = 0; i < COUNT(waiters); i++) waiters[i] = spawn_blocked(await_broadcast);
  AWAIT(state->waiting == COUNT(waiters));
  if (holds_lock) lock();
  state->condition = 1;
  CHECK_OK(syscall(SYS_futex, &state->condition, FUTEX_CMP_REQUEUE_PI | flag, 1, INT32_MAX, &state->lock, 1));
  if (holds_lock) {
    settle();
    CHECK_0(state->woken);
    unlock();
  }
  for (int i = 0; i < COUNT(waiters); i++) join(waiters[i]);
  CHECK_0(state->lock);
}

static void add(void) {
  for (int i = 0; i < 20; i++) {
    lock();
    const int before = state->total;
    usleep(100);
    state->total = before + 1;
    unlock();
  }
}

static void add_in_two_threads(void) {
  const pthread_t other = spawn(add);
  add();
  join(other);
}

static void lock_and_end(void) {
  lock();
  AWAIT(state->lock & FUTEX_WAITERS);
}

static void outlive_owner(void) {
  const pthread_t owner = spawn(lock_and_end);
  AWAIT(state->lock != 0);
  const int id = state->lock;
  lock();
  CHECK(state->lock & FUTEX_OWNER_DIED);
  unlock();
  join(owner);
  state->lock = id;
  CHECK_FAILS(futex(&state->lock, FUTEX_LOCK_PI | flag, 0, NULL), ESRCH);
  state->lock = 0;
}

int main(void) {
  state = shared_memory(sizeof *state);
  for (flag = FUTEX_PRIVATE_FLAG; flag >= 0; flag -= FUTEX_PRIVATE_FLAG) {
    broadcast(true);
    broadcast(false);
    const struct timespec deadline = in_ms(CLOCK_MONOTONIC, 3);
    CHECK_FAILS(wait_for(0, NULL), EAGAIN);
    CHECK_FAILS(wait_for(1, &deadline), ETIMEDOUT);
  }
  flag = FUTEX_PRIVATE_FLAG;
  outlive_owner();
  flag = 0;
  const pid_t child = fork_child(add_in_two_threads);
  add_in_two_threads();
  CHECK_SUCCEEDS(child);
  CHECK_EQ(state->total, 80);
}
