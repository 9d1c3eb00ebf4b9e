// Preloaded into stress-ng, most of whose stressors are processes that would never start the runtime.
// It starts and joins a thread in each process.
#include <pthread.h>
#include <stddef.h>

static void* do_nothing(void* argument) { return argument; }

static void start_thread(void) {
  pthread_t thread;
  if (pthread_create(&thread, NULL, do_nothing, NULL) == 0) pthread_join(thread, NULL);
}

__attribute__((constructor)) static void on_load(void) {
  start_thread();
  pthread_atfork(NULL, NULL, start_thread);
}
