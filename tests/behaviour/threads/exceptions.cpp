// Threads that wait while they throw, catch and exit keep their own exceptions and thread_local objects.
#include <pthread.h>

#include <atomic>
#include <exception>

#include "tests/behaviour/check.h"

namespace {

std::atomic<int> destroyed;

struct Sleeper {
  int exceptions_in_flight;
  ~Sleeper() {
    usleep(500);
    CHECK_EQ(std::uncaught_exceptions(), exceptions_in_flight);
    ++destroyed;
  }
};

void* work(void* argument) {
  thread_local const Sleeper at_exit{0};
  const long mine = reinterpret_cast<long>(argument);
  try {
    try {
      const Sleeper while_unwinding{1};
      throw long{mine};
    } catch (...) {
      usleep(500);
      throw;
    }
  } catch (long caught) {
    CHECK_EQ(caught, mine);
  }
  return nullptr;
}

}  // namespace

int main() {
  pthread_t threads[8];
  for (long i = 0; i < 8; i++)
    CHECK_0(pthread_create(&threads[i], nullptr, work, reinterpret_cast<void*>(i)));
  for (const pthread_t thread : threads) CHECK_0(pthread_join(thread, nullptr));
  CHECK_EQ(destroyed.load(), 16);
}
