// The thread that forks a PTRACE_TRACEME child is its tracer, even after it has waited.
#include <sys/ptrace.h>

#include "tests/behaviour/harness.h"

static void traced(void) {
  if (ptrace(PTRACE_TRACEME, 0, 0, 0)) skip("ptrace is not allowed");
  CHECK_0(prctl(PR_SET_PDEATHSIG, SIGKILL));
  raise(SIGSTOP);
}

static void test(void) {
  const pid_t child = fork_child(traced);
  const int status = status_of(child);
  if (WIFEXITED(status)) exit(WEXITSTATUS(status));
  CHECK(WIFSTOPPED(status));
  settle();
  CHECK_0(ptrace(PTRACE_CONT, child, 0, 0));
  CHECK_SUCCEEDS(child);
}

int main(void) { on_new_and_main_thread(test); }
