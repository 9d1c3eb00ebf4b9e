// A waiting splice keeps its pipe, though the number comes to name another.
#include "tests/behaviour/harness.h"

static int connection[2], ends[2], other[2];

static void splice_into_pipe(void) { CHECK_EQ(splice(connection[0], NULL, ends[1], NULL, 9, 0), 1); }
static void splice_from_pipe(void) { CHECK_EQ(splice(ends[0], NULL, connection[0], NULL, 9, 0), 1); }

int main(void) {
  start_runtime();
  narrow_tcp_pair(connection);
  CHECK_0(pipe(ends));
  CHECK_0(pipe(other));
  pthread_t thread = spawn_blocked(splice_into_pipe);
  CHECK_OK(dup2(other[1], ends[1]));
  put(connection[1], "x");
  join(thread);
  CHECK_0(poll_one(other[0], POLLIN, 0));

  put(other[1], "y");
  long left = fill_socket(connection[0]) + 1;
  thread = spawn_blocked(splice_from_pipe);
  CHECK_OK(dup2(other[0], ends[0]));
  char last = 0;
  for (char part[4096]; left > 0;) {
    const long count = CHECK_OK(read(connection[1], part, sizeof part));
    last = part[count - 1];
    left -= count;
  }
  join(thread);
  CHECK_EQ(last, 'x');
  CHECK_READS(other[0], "y");
}
