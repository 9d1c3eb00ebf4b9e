// A SIGEV_THREAD timer has given the process a second thread before the first pthread_create.
#include "tests/behaviour/harness.h"

static int ends[2];

static void notify(union sigval value) { put(value.sival_int, "tick"); }

int main(void) {
  unix_pair(ends);
  timer_t timer;
  struct sigevent event = {
      .sigev_notify = SIGEV_THREAD, .sigev_notify_function = notify, .sigev_value = {ends[1]}};
  CHECK_0(timer_create(CLOCK_MONOTONIC, &event, &timer));
  start_runtime();
  CHECK_0(timer_settime(timer, 0, &(struct itimerspec){.it_value = kShort}, NULL));
  CHECK_READS(ends[0], "tick");
}
