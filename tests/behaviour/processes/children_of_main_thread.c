// The main thread's children get their PR_SET_PDEATHSIG when it ends, and not when it calls exec or unshare.
#include "tests/behaviour/harness.h"

enum { kLine = 100 };

static void echo(void) {
  CHECK_0(prctl(PR_SET_PDEATHSIG, SIGKILL));
  CHECK_0(close(kLine));
  while (read_byte(kLine + 1) == 1) put(kLine + 1, "x");
}

static void expect_echo(void) {
  settle();
  put(kLine, "x");
  CHECK_READS(kLine, "x");
}

static void start_child(void) {
  int ends[2];
  unix_pair(ends);
  for (int i = 0; i < 2; i++) {
    CHECK_OK(dup2(ends[i], kLine + i));
    CHECK_0(close(ends[i]));
  }
  start_runtime();
  fork_child(echo);
  CHECK_0(close(kLine + 1));
  expect_echo();
}

static void replaces_program(void) {
  start_child();
  CHECK_0(execl(program_invocation_name, program_invocation_name, "again", NULL));
}

static void leaves_namespace(void) {
  start_child();
  if (unshare(CLONE_NEWUSER) == 0) expect_echo();
}

static void await_death_of_child(void) {
  int status;
  CHECK_OK(wait(&status));
  CHECK_EQ(WTERMSIG(status), SIGKILL);
  exit(0);
}

int main(int count, char** arguments) {
  (void)arguments;
  if (count > 1) {
    expect_echo();
    return 0;
  }
  CHECK_SUCCEEDS(fork_child(replaces_program));
  CHECK_SUCCEEDS(fork_child(leaves_namespace));
  start_child();
  spawn(await_death_of_child);
  pthread_exit(NULL);
}
