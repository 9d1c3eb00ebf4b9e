// A descriptor that is closed during a select counts as ready once something ends the wait. poll says
// POLLNVAL.
#include "tests/behaviour/harness.h"

static int ends[2], wake[2], idle[2];
static atomic_int error;

static void select_on_all(void) {
  fd_set in, urgent;
  FD_ZERO(&in);
  FD_SET(ends[0], &in);
  urgent = in;
  FD_SET(wake[0], &in);
  FD_SET(idle[0], &in);
  const int count = select(FD_SETSIZE, &in, NULL, &urgent, NULL);
  error = count < 0 ? errno : 0;
  if (count < 0) return;
  CHECK(FD_ISSET(ends[0], &in) && !FD_ISSET(idle[0], &in));
  CHECK_EQ(count, 1 + FD_ISSET(ends[0], &urgent) + FD_ISSET(wake[0], &in));
}

static void poll_on_all(void) {
  struct pollfd entries[] = {{ends[0], POLLIN, 0}, {wake[0], POLLIN, 0}, {idle[0], POLLIN, 0}};
  CHECK_GE(poll(entries, COUNT(entries), -1), 1);
  CHECK(entries[0].revents && !entries[2].revents);
  error = 0;
}

// A thread that had not yet begun its call gets EBADF, so one try in several must succeed.
static void test(Action wait, bool shuts_down) {
  error = EBADF;
  for (int tries = 0; tries < 10 && error == EBADF; tries++) {
    tcp_pair(ends);
    CHECK_0(pipe(wake));
    const pthread_t waiter = spawn_blocked(wait);
    const int copy = CHECK_OK(dup(ends[0]));
    CHECK_0(close(ends[0]));
    shuts_down ? (void)CHECK_0(shutdown(copy, SHUT_RDWR)) : put(wake[1], "x");
    join(waiter);
  }
  CHECK_0(error);
}

int main(void) {
  CHECK_0(pipe(idle));
  for (int shuts_down = 0; shuts_down < 2; shuts_down++) {
    test(select_on_all, shuts_down);
    test(poll_on_all, shuts_down);
  }
}
