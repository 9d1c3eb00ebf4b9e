// Cancellation and pthread_exit unwind from inside a blocked call, through every C++ frame.
#include <poll.h>
#include <pthread.h>
#include <semaphore.h>

#include "tests/behaviour/check.h"

namespace {

int destroyed, quiet[2];

struct Counted {
  ~Counted() { ++destroyed; }
};

void* work(void* argument) {
  thread_local const Counted at_exit;
  const Counted on_stack;
  const long way = reinterpret_cast<long>(argument);
  char byte;
  sem_t never;
  sem_init(&never, 0, 0);
  try {
    if (way == 0) CHECK_OK(read(quiet[0], &byte, 1));
    if (way == 1) poll(nullptr, 0, -1);
    if (way == 2) sem_wait(&never);
    if (way == 3) fgetc(fdopen(quiet[0], "r"));
    if (way == 4) pthread_exit(PTHREAD_CANCELED);
  } catch (...) {
    ++destroyed;
    throw;
  }
  return nullptr;
}

}  // namespace

int main() {
  CHECK_0(pipe(quiet));
  for (long way = 0; way < 5; way++) {
    pthread_t thread;
    void* result;
    CHECK_0(pthread_create(&thread, nullptr, work, reinterpret_cast<void*>(way)));
    usleep(8000);
    if (way < 4) CHECK_0(pthread_cancel(thread));
    CHECK_0(pthread_join(thread, &result));
    CHECK(result == PTHREAD_CANCELED);
    CHECK_EQ(destroyed, 3 * (way + 1));
  }
}
