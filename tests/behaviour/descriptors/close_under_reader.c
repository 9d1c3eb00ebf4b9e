// A blocked reader keeps its socket when the number is closed or replaced, and never reads the next.
#include "tests/behaviour/harness.h"

static int old[2];
static atomic_bool came_late;

static void reader(void) {
  char got[8] = "";
  const long size = read(old[0], got, sizeof got);
  came_late = size < 0 ? errno == EBADF : !strcmp(got, "new");
  if (!came_late) CHECK_STR(got, "old");
}

static bool reader_keeps_socket(bool replace) {
  int next[2];
  tcp_pair(old);
  tcp_pair(next);
  const pthread_t thread = spawn_blocked(reader);
  if (!replace) CHECK_0(close(old[0]));
  CHECK_EQ(replace ? dup2(next[0], old[0]) : fcntl(next[0], F_DUPFD, old[0]), old[0]);
  put(next[1], "new");
  settle();
  const bool still_open = recv(old[1], &(char){0}, 1, MSG_DONTWAIT) == -1;
  send(old[1], "old", 3, MSG_NOSIGNAL);
  join(thread);
  if (came_late) return false;
  CHECK(still_open);
  CHECK_READS(old[0], "new");
  CHECK_READS(old[1], "");  // The old socket ended with the read.
  return true;
}

int main(void) {
  // A reader that had not yet blocked proves nothing, so try again.
  for (int replace = 0; replace < 2; replace++)
    for (int tries = 0; !reader_keeps_socket(replace); tries++) CHECK_LE(tries, 10);
}
