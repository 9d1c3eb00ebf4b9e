// A program with threads becomes a daemon, closes what it inherited, and starts threads again.
#include "tests/behaviour/harness.h"

enum { kReport = 3 };
static int report[2];

static void become_daemon(void) {
  spawn_blocked(block_forever);
  CHECK_0(daemon(1, 1));
  CHECK_EQ(getsid(0), getpid());
  CHECK_EQ(dup2(report[1], kReport), kReport);
  closefrom(kReport + 1);
  int ends[2];
  tcp_pair(ends);
  CHECK_READ_WAITS(ends[0], ends[1]);
  put(kReport, "served");
}

int main(void) {
  CHECK_0(prctl(PR_SET_CHILD_SUBREAPER, 1));
  CHECK_0(pipe(report));
  CHECK_SUCCEEDS(fork_child(become_daemon));
  close(report[1]);
  CHECK_READS(report[0], "served");
  int status;
  CHECK_OK(wait(&status));
  CHECK_0(status);
}
