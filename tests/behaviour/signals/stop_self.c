// A process that sends itself SIGSTOP stops before the call returns. SIGCONT discards pending stop signals.
#include "tests/behaviour/harness.h"

static atomic_int* has_run_on;
static int way;

static void stop(void) {
  CHECK_0(setpgid(0, 0));
  start_runtime();
  CHECK_0(way == 0 ? raise(SIGSTOP) : kill(way == 1 ? getpid() : 0, SIGSTOP));
  *has_run_on = 1;
}

int main(void) {
  has_run_on = shared_memory(sizeof *has_run_on);
  for (int i = 0, status; i < 9; i++) {
    way = i % 3;
    *has_run_on = 0;
    const pid_t child = fork_child(stop);
    CHECK_EQ(waitpid(child, &status, WUNTRACED), child);
    CHECK(WIFSTOPPED(status) && !*has_run_on);
    CHECK_0(kill(child, SIGCONT));
    CHECK_SUCCEEDS(child);
  }
  start_runtime();
  mask(SIG_BLOCK, SIGTSTP);
  CHECK_0(raise(SIGTSTP));
  CHECK_0(kill(getpid(), SIGTSTP));
  CHECK_0(raise(SIGCONT));
  CHECK(!is_pending(SIGTSTP));
}
