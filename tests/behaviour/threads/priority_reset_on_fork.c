// With SCHED_RESET_ON_FORK from before the first thread, the main thread keeps what new ones lose.
#include "tests/behaviour/harness.h"

static void expect_reset(void) {
  CHECK_EQ(sched_getscheduler(0), SCHED_OTHER);
  CHECK_GE(getpriority(PRIO_PROCESS, 0), 0);
}

int main(void) {
  if (sched_setscheduler(0, SCHED_OTHER | SCHED_RESET_ON_FORK, &(struct sched_param){0}))
    skip("cannot change the scheduling class");
  setpriority(PRIO_PROCESS, 0, -1);  // Only with privilege.
  const int nice = getpriority(PRIO_PROCESS, 0);
  join(spawn(expect_reset));
  CHECK_EQ(sched_getscheduler(0), SCHED_OTHER | SCHED_RESET_ON_FORK);
  CHECK_EQ(getpriority(PRIO_PROCESS, 0), nice);
}
