// The nice value and the scheduling class belong to one thread and the threads that it makes.
#include "tests/behaviour/harness.h"

static int usual;
static const struct sched_param kNoPriority;

static void expect_lowered(void) {
  settle();
  CHECK_EQ(getpriority(PRIO_PROCESS, 0), usual + 1);
  CHECK_EQ(sched_getscheduler(0), SCHED_BATCH);
}

static void lower(void) {
  CHECK_0(setpriority(PRIO_PROCESS, gettid(), usual + 1));
  CHECK_0(pthread_setschedparam(pthread_self(), SCHED_BATCH, &kNoPriority));
  on_new_and_main_thread(expect_lowered);
}

static void expect_usual(void) {
  for (int i = 0; i < 20; i++, usleep(200)) {
    CHECK_EQ(getpriority(PRIO_PROCESS, 0), usual);
    CHECK_EQ(sched_getscheduler(0), SCHED_OTHER);
  }
}

static void await_batch(void) { AWAIT(sched_getscheduler(0) == SCHED_BATCH); }

int main(void) {
  usual = getpriority(PRIO_PROCESS, 0);
  if (usual == 19 || sched_getscheduler(0) != SCHED_OTHER) skip("already at a low priority");
  const pthread_t lowered = spawn(lower), other = spawn(await_batch);
  CHECK_0(pthread_setschedparam(other, SCHED_BATCH, &kNoPriority));
  expect_usual();
  join(lowered);
  join(other);
  on_new_and_main_thread(expect_usual);
}
