// poll wakes for room to write, urgent data and hang-ups, the last even when asked for nothing.
#include "tests/behaviour/harness.h"

static int ends[2];
static long queued;

static void drain(void) {
  for (char chunk[4096]; queued;) queued -= CHECK_GE(read(ends[1], chunk, sizeof chunk), 1);
}

static void send_urgent(void) { CHECK_EQ(send(ends[1], "!", 1, MSG_OOB), 1); }
static void half_close(void) { shutdown(ends[1], SHUT_WR); }
static void hang_up(void) { close(ends[1]); }

static int events_after(Action action, short wanted) {
  const pthread_t thread = later(action);
  struct pollfd entry = {ends[0], wanted, 0};
  CHECK_EQ(poll(&entry, 1, -1), 1);
  join(thread);
  return entry.revents;
}

int main(void) {
  narrow_tcp_pair(ends);
  queued = fill_socket(ends[0]);
  CHECK_EQ(events_after(drain, POLLIN | POLLOUT), POLLOUT);
  put(ends[1], "unwanted");
  CHECK_EQ(events_after(send_urgent, POLLPRI), POLLPRI);
  CHECK_EQ(events_after(half_close, POLLRDHUP), POLLRDHUP);
  CHECK_0(pipe(ends));
  CHECK_EQ(events_after(hang_up, 0), POLLHUP);
}
