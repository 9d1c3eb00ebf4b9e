// errno, thread-local variables, keys and the locale stay with their thread, at the same addresses.
#include <locale.h>

#include "tests/behaviour/harness.h"

static __thread volatile long mine = 7;
static pthread_key_t key;
static atomic_long destroyed;

static void destroy(void* value) {
  sleep_ms(1);
  destroyed += (long)value;
}

static void test(long index) {
  CHECK_EQ(mine, 7);
  mine = index;
  const pthread_t self = pthread_self();
  const locale_t locale = newlocale(LC_ALL_MASK, "C.UTF-8", 0);
  uselocale(locale);
  CHECK_0(pthread_setspecific(key, (void*)(index + 1)));
  for (int i = 0; i < 20; i++) {
    errno = 1000 + index;
    i % 2 ? sched_yield() : usleep(100);
    CHECK_EQ(errno, 1000 + index);
    CHECK_EQ(mine, index);
    CHECK_EQ(pthread_getspecific(key), index + 1);
    CHECK(pthread_equal(pthread_self(), self) && uselocale(0) == locale);
  }
}

int main(void) {
  CHECK_0(pthread_key_create(&key, destroy));
  mine = -1;
  in_parallel(10, test);
  CHECK_EQ(destroyed, 55);
  CHECK_EQ(mine, -1);
}
