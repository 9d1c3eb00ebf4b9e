// glibc serves SIGEV_THREAD timers from a thread of its own, which it makes without pthread_create's symbol.
#include "tests/behaviour/harness.h"

static sem_t fired;

static void notify(union sigval value) {
  CHECK(value.sival_int == 42 && gettid() != getpid());
  sem_post(&fired);
}

int main(void) {
  start_runtime();
  sem_init(&fired, 0, 0);
  timer_t timer;
  struct sigevent event = {
      .sigev_notify = SIGEV_THREAD, .sigev_notify_function = notify, .sigev_value = {42}};
  CHECK_0(timer_create(CLOCK_MONOTONIC, &event, &timer));
  CHECK_0(timer_settime(timer, 0, &(struct itimerspec){{0, 3000000}, {0, 3000000}}, NULL));
  for (int i = 0; i < 3; i++) CHECK_0(sem_wait(&fired));
  CHECK_0(timer_delete(timer));
}
