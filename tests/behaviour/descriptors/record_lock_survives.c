// Closing any duplicate of a file drops its record locks, so the runtime must not close one of its own.
#include "tests/behaviour/harness.h"

static int fifo;
static struct flock whole = {.l_type = F_WRLCK};

static void expect_locked(void) { CHECK_EQ(fcntl(fifo, F_SETLK, &whole), -1); }

int main(void) {
  CHECK_0(mkfifo("fifo", 0600));
  fifo = CHECK_OK(open("fifo", O_RDWR));
  CHECK_0(fcntl(fifo, F_SETLK, &whole));
  CHECK_READ_WAITS(fifo, fifo);
  CHECK_SUCCEEDS(fork_child(expect_locked));
}
