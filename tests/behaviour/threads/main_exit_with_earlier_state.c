// The main thread's exit signals the children that it forked, and frees the locks that it took, before it
// started any thread.
#include "tests/behaviour/harness.h"

static struct {
  pthread_mutex_t mutex;
  atomic_bool is_ready;
} * shared;

static pid_t child;

static void await_death_signal(void) {
  CHECK_0(prctl(PR_SET_PDEATHSIG, SIGKILL));
  shared->is_ready = true;
  block_forever();
}

static void reap(void) {
  CHECK_DIES_OF(child, SIGKILL);
  exit(0);
}

static void leave_child(void) {
  child = fork_child(await_death_signal);
  AWAIT(shared->is_ready);
  spawn(reap);
  pthread_exit(NULL);
}

static void leave_lock(void) {
  CHECK_0(pthread_mutex_lock(&shared->mutex));
  spawn(block_forever);
  shared->is_ready = true;
  AWAIT(__atomic_load_n(&shared->mutex.__data.__lock, __ATOMIC_RELAXED) & FUTEX_WAITERS);
  pthread_exit(NULL);
}

int main(void) {
  shared = shared_memory(sizeof *shared);
  CHECK_SUCCEEDS(fork_child(leave_child));

  pthread_mutexattr_t attributes;
  CHECK_0(pthread_mutexattr_init(&attributes));
  CHECK_0(pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED));
  CHECK_0(pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST));
  CHECK_0(pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT));
  CHECK_0(pthread_mutex_init(&shared->mutex, &attributes));
  shared->is_ready = false;
  const pid_t owner = fork_child(leave_lock);
  AWAIT(shared->is_ready);
  CHECK_EQ(pthread_mutex_lock(&shared->mutex), EOWNERDEAD);
  CHECK_0(kill(owner, SIGKILL));
  CHECK_DIES_OF(owner, SIGKILL);
}
