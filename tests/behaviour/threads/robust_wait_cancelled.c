// A thread that is cancelled while it waits with a shared robust mutex still owns its other locks.
#include "tests/behaviour/harness.h"
#include "tests/behaviour/support/mutexes.h"

static pthread_mutex_t own = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static pthread_mutex_t* shared;
static pthread_cond_t never = PTHREAD_COND_INITIALIZER;
static atomic_bool is_locked;

static void unlock_both(void* unused) {
  (void)unused;
  CHECK_0(pthread_mutex_unlock(shared));
  CHECK_0(pthread_mutex_unlock(&own));
}

static void waiter(void) {
  CHECK_0(pthread_setname_np(pthread_self(), "waiter"));
  CHECK_0(pthread_mutex_lock(&own));
  CHECK_0(pthread_mutex_lock(shared));
  is_locked = true;
  pthread_cleanup_push(unlock_both, NULL);
  for (;;) pthread_cond_wait(&never, shared);
  pthread_cleanup_pop(0);
}

int main(void) {
  shared = shared_memory(sizeof(pthread_mutex_t));
  init_mutex(shared, kRobust | kShared);
  const pthread_t thread = spawn(waiter);
  AWAIT(is_locked);
  CHECK_0(pthread_mutex_lock(shared));
  CHECK_0(pthread_mutex_unlock(shared));
  char name[16];
  CHECK_0(pthread_getname_np(thread, name, sizeof name));
  CHECK_STR(name, "waiter");
  CHECK_0(pthread_cancel(thread));
  CHECK_EQ(join(thread), PTHREAD_CANCELED);
}
