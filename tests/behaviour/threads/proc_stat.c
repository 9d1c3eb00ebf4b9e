// A thread's stat file has its own id, name and CPU time. The JVM reads it for getThreadUserTime.
#include "tests/behaviour/harness.h"

static long ticks_used(const char* expected_name) {
  char path[64], name[17];
  long id, user, system;
  snprintf(path, sizeof path, "/proc/self/task/%d/stat", gettid());
  FILE* file = fopen(path, "r");
  CHECK(file);
  CHECK_EQ(fscanf(file, "%ld (%16[^)]) R %*d %*d %*d %*d %*d %*u %*u %*u %*u %*u %ld %ld", &id, name, &user,
                  &system),
           4);
  fclose(file);
  CHECK_EQ(id, gettid());
  CHECK_STR(name, expected_name);
  return user + system;
}

static void busy(void) {
  CHECK_0(pthread_setname_np(pthread_self(), "a busy one"));
  while (clock_us(CLOCK_THREAD_CPUTIME_ID) < 60000) {
  }
  CHECK_GE(ticks_used("a busy one"), 4);
}

static void fresh(void) {
  CHECK_0(pthread_setname_np(pthread_self(), "fresh"));
  const long ticks = ticks_used("fresh");
  CHECK_LE(ticks, clock_us(CLOCK_THREAD_CPUTIME_ID) / 10000 + 1);
}

int main(void) {
  join(spawn(busy));
  join(spawn(fresh));
}
