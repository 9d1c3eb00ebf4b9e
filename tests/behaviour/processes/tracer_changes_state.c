// A tracer is still obeyed after it has changed its own priority, however it came by its tracee.
#include <sys/ptrace.h>

#include "tests/behaviour/harness.h"

static void ask_to_be_traced(void) {
  CHECK_0(ptrace(PTRACE_TRACEME, 0, 0, 0));
  raise(SIGSTOP);
  block_forever();
}

static void change_and_release(pid_t tracee) {
  CHECK(WIFSTOPPED(status_of(tracee)));
  CHECK_0(setpriority(PRIO_PROCESS, gettid(), 19));
  CHECK_0(ptrace(PTRACE_DETACH, tracee, 0, 0));
  CHECK_0(kill(tracee, SIGKILL));
  CHECK_DIES_OF(tracee, SIGKILL);
}

static void forks(void) { change_and_release(fork_child(ask_to_be_traced)); }

static void attaches(long tracee) {
  if (ptrace(PTRACE_ATTACH, tracee, 0, 0)) {
    kill(tracee, SIGKILL);
    skip("may not trace");
  }
  change_and_release(tracee);
}

int main(void) {
  join(spawn_with(attaches, fork_child(block_forever)));
  on_new_and_main_thread(forks);
}
