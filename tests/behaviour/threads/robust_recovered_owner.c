// A shared robust mutex that checks its owner belongs to the thread that has made it consistent.
#include "tests/behaviour/harness.h"
#include "tests/behaviour/support/mutexes.h"

static pthread_mutex_t* mutex;

static void die_holding(void) { CHECK_0(pthread_mutex_lock(mutex)); }

static void take_over(long kind) {
  CHECK_EQ(pthread_mutex_lock(mutex), EOWNERDEAD);
  CHECK_0(pthread_mutex_consistent(mutex));
  CHECK_EQ(pthread_mutex_lock(mutex), kind & kRecursive ? 0 : EDEADLK);
  if (kind & kRecursive) CHECK_0(pthread_mutex_unlock(mutex));
  CHECK_0(pthread_mutex_unlock(mutex));
  CHECK_EQ(pthread_mutex_unlock(mutex), EPERM);
}

int main(void) {
  mutex = shared_memory(sizeof *mutex);
  const int kinds[] = {kRecursive, kRecursive | kInherit, kChecked, kChecked | kInherit};
  for (int i = 0; i < COUNT(kinds); i++) {
    init_mutex(mutex, kShared | kRobust | kinds[i]);
    join(spawn(die_holding));
    join(spawn_with(take_over, kinds[i]));
  }
}
