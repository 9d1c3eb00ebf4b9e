// Several threads run shell commands at once, and each gets its own output and status.
#include "tests/behaviour/harness.h"

static void run(long index) {
  char command[64], line[16];
  snprintf(command, sizeof command, "echo %ld; exit %ld", index, index);
  FILE* output = popen(command, "r");
  CHECK(output && fgets(line, sizeof line, output));
  CHECK_EQ(atol(line), index);
  CHECK_EQ(pclose(output), W_EXITCODE(index, 0));
  CHECK_EQ(system(strstr(command, "exit")), W_EXITCODE(index, 0));
  CHECK(!is_blocked(SIGCHLD));
}

static void feed_fifo(void) { put(CHECK_OK(open("fifo", O_WRONLY)), "7\n"); }

int main(void) {
  handle(SIGINT, record_signal, 0);
  in_parallel(4, run);
  CHECK_0(mkfifo("fifo", 0600));
  later(feed_fifo);
  CHECK_EQ(system("read status <fifo; exit $status"), W_EXITCODE(7, 0));
  raise(SIGINT);
  CHECK_EQ(signals_seen, 1);
}
