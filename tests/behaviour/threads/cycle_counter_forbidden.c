// A thread that has given up the processor's cycle counter can still wait, and so can those it starts.
#include "tests/behaviour/harness.h"

static void wait_often(void) {
  for (int i = 0; i < 100; i++) CHECK_0(usleep(200));
}

static void give_it_up(void) {
  if (prctl(PR_SET_TSC, PR_TSC_SIGSEGV) != 0) skip("the counter cannot be forbidden");
  on_new_and_main_thread(wait_often);
}

int main(void) {
  CHECK_SUCCEEDS(fork_child(give_it_up));
  join(spawn(give_it_up));
}
