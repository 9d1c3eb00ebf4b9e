// A library whose constructor waits for a thread, which is the first in the process to take a lock.
#include "tests/behaviour/support/threads.h"

int plugin_is_ready;

static void get_ready(void) {
  static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
  CHECK_0(pthread_mutex_lock(&mutex));
  plugin_is_ready = 1;
  CHECK_0(pthread_mutex_unlock(&mutex));
}

__attribute__((constructor)) static void on_load(void) { join(spawn(get_ready)); }
