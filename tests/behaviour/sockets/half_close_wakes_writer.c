// A half-close at either end releases a writer from a full Unix socket, though poll shows no event.
#include "tests/behaviour/support/sendfile.h"

static int ends[2], file;

static void sends(void) { CHECK_FAILS(write(ends[0], "x", 1), EPIPE); }
static void sends_file(void) { CHECK_FAILS(sendfile(ends[0], file, &(off_t){0}, 1), EPIPE); }

static void release(Action writer, int end, int how) {
  unix_pair(ends);
  fill_for_sendfile(ends[0], file);
  const pthread_t thread = spawn_blocked(writer);
  CHECK_0(shutdown(ends[end], how));
  join(thread);
}

int main(void) {
  signal(SIGPIPE, SIG_IGN);
  file = CHECK_OK(memfd_create("file", 0));
  put(file, "x");
  release(sends, 0, SHUT_WR);
  release(sends, 1, SHUT_RD);
  release(sends_file, 0, SHUT_WR);
  release(sends_file, 1, SHUT_RD);
}
