// A shared robust mutex is recovered although its owner found pthread_mutex_lock in libc itself, as ctypes
// does.
#include <dlfcn.h>

#include "tests/behaviour/harness.h"
#include "tests/behaviour/support/mutexes.h"

static pthread_mutex_t* mutex;

static void lock_and_die(void) {
  void* libc = dlopen("libc.so.6", RTLD_NOW);
  __typeof__(pthread_mutex_lock)*lock = dlsym(libc, "pthread_mutex_lock"),
  *unlock = dlsym(libc, "pthread_mutex_unlock");
  CHECK_0(pthread_mutex_lock(mutex));
  CHECK_0(unlock(mutex));
  CHECK_0(lock(mutex));
  raise(SIGKILL);
}

static void own(void) { join(spawn(lock_and_die)); }

int main(void) {
  mutex = shared_memory(sizeof *mutex);
  init_mutex(mutex, kShared | kRobust);
  CHECK_DIES_OF(fork_child(own), SIGKILL);
  start_runtime();
  recover(mutex);
}
