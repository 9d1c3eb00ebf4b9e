// Times that overflow when turned into nanoseconds mean "never", not "now".
#include "tests/behaviour/harness.h"

static const struct timespec kHuge = {INT64_MAX, 999999999};

static void wait_for_ever(long way) {
  int ends[2];
  sem_t never;
  unix_pair(ends);
  sem_init(&never, 0, 0);
  if (way == 0) nanosleep(&kHuge, NULL);
  if (way == 1) nanosleep(&(struct timespec){UINT64_MAX / 1000000000 + 1, 290448384}, NULL);
  if (way == 2) clock_nanosleep(CLOCK_REALTIME, TIMER_ABSTIME, &kHuge, NULL);
  if (way == 3) poll_one(ends[0], POLLIN, INT32_MAX);
  if (way == 4) ppoll(NULL, 0, &kHuge, NULL);
  if (way == 5) select(0, NULL, NULL, NULL, &(struct timeval){INT64_MAX, 0});
  if (way == 6) sem_timedwait(&never, &kHuge);
  if (way == 7) futex(&(int){0}, FUTEX_WAIT_PRIVATE, 0, &kHuge);
  if (way == 8) set_timeout(ends[0], SO_RCVTIMEO, INT64_MAX), read_byte(ends[0]);
  CHECK_EQ(way, -1);
}

int main(void) {
  for (int way = 0; way < 9; way++) spawn_with(wait_for_ever, way);
  CHECK_LASTS(50, sleep_ms(50));
}
