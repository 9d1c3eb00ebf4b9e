// Readers of a pipe that refuses RWF_NOWAIT, as all do before Linux 6.4, hold no kernel threads.
#include "tests/behaviour/harness.h"

enum { kReaders = 40 };
static int reopened;

static void reader(void) { CHECK_EQ(read_byte(reopened), 1); }

int main(void) {
  int ends[2];
  char path[64];
  CHECK_0(pipe(ends));
  snprintf(path, sizeof path, "/proc/self/fd/%d", ends[0]);
  reopened = CHECK_OK(open(path, O_RDONLY));
  pthread_t readers[kReaders];
  for (int i = 0; i < kReaders; i++) readers[i] = spawn_blocked(reader);
  CHECK_EQ(write(ends[1], (char[kReaders]){0}, kReaders), kReaders);
  for (int i = 0; i < kReaders; i++) join(readers[i]);

  // poll is silent about a named pipe that has never had a writer.
  CHECK_0(mkfifo("fifo", 0600));
  const int fifo = CHECK_OK(open("fifo", O_RDONLY | O_NONBLOCK));
  CHECK_0(fcntl(fifo, F_SETFL, 0));
  CHECK_READS(fifo, "");
}
