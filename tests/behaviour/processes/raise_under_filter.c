// A filter that allows what raise calls is enough for the signal to end the process.
#include "tests/behaviour/support/filter.h"

static void raise_filtered(void) {
  start_runtime();
  filter_call(SYS_rt_tgsigqueueinfo, SECCOMP_RET_KILL_PROCESS, SECCOMP_FILTER_FLAG_TSYNC);
  raise(SIGTERM);
}

int main(void) {
  const pid_t child = fork_child(raise_filtered);
  const int status = status_of(child);
  if (WIFEXITED(status) && WEXITSTATUS(status) == 77) return 77;
  CHECK_EQ(WTERMSIG(status), SIGTERM);
}
