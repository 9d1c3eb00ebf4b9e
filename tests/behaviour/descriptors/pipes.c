// Pipes take whole writes, keep small ones in one piece, and end when the writer closes.
#include <limits.h>

#include "tests/behaviour/harness.h"

enum { kWriters = 4, kRecords = 50 };
static int ends[2];

static void take_part(long role) {
  char record[PIPE_BUF];
  memset(record, role, sizeof record);
  for (int i = 0; role && i < kRecords; i++) CHECK_EQ(write(ends[1], record, PIPE_BUF), PIPE_BUF);
  for (int i = 0; !role && i < kRecords * kWriters; i++) {
    CHECK_EQ(read(ends[0], record, PIPE_BUF), PIPE_BUF);
    CHECK_0(memcmp(record, record + 1, PIPE_BUF - 1));
  }
}

static void close_writer(void) { close(ends[1]); }

int main(void) {
  CHECK_0(pipe(ends));
  const pthread_t reader = spawn_with(read_big_later, ends[0]);
  CHECK_EQ(write(ends[1], pattern(kBig), kBig), kBig);
  join(reader);
  in_parallel(1 + kWriters, take_part);
  CHECK(!is_nonblocking(ends[0]) && !is_nonblocking(ends[1]));
  later(close_writer);
  CHECK_READS(ends[0], "");
}
