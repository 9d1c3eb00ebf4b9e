// Under inetd, standard error is the client's connection when coshim has something to say.
#include "tests/behaviour/harness.h"

static void lower_priority(void) { CHECK_0(setpriority(PRIO_PROCESS, gettid(), 19)); }

static int ends[2];

static void start_service(void) {
  for (int fd = 0; fd < 3; fd++) CHECK_OK(dup2(ends[1], fd));
  CHECK_0(execl(program_invocation_name, program_invocation_name, "service", NULL));
}

int main(int count, char** arguments) {
  (void)arguments;
  if (count > 1) {
    join(spawn(lower_priority));
    put(STDOUT_FILENO, "220 ready");
    return 0;
  }
  tcp_pair(ends);
  CHECK_SUCCEEDS(fork_child(start_service));
  CHECK_READS(ends[0], "220 ready");
}
