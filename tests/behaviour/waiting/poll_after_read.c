// A poll on sockets that have just been read dry reports all that then happens to them, and nothing else.
#include "tests/behaviour/harness.h"

enum { kRounds = 3000 };
static int one[2], other[2];

static void dry_pair(int ends[2]) {
  tcp_pair(ends);
  CHECK_READ_WAITS(ends[0], ends[1]);
}

static void fills_in_every_entry(void) {
  struct pollfd set[] = {{-1, POLLIN, 99}, {other[0], POLLIN, 99}, {one[0], POLLRDNORM | POLLPRI, 99}};
  put_later(one[1]);
  CHECK_EQ(poll(set, COUNT(set), -1), 1);
  CHECK(!set[0].revents && !set[1].revents && set[2].revents == POLLRDNORM);
  CHECK_READS(one[0], "x");
  put_later(one[1]);
  CHECK_0(poll_one(one[0], POLLPRI | POLLRDHUP, kShortMs));
  CHECK_READS(one[0], "x");
}

// A busy kernel may leave even loopback's delivery to ksoftirqd.
static bool has_arrived(int fd) { return recv(fd, &(char){0}, 1, MSG_PEEK | MSG_DONTWAIT) == 1; }

static void misses_nothing_that_came_before(void) {
  for (int round = 0; round < kRounds; round++) {
    put(one[1], "a");
    put(other[1], "b");
    AWAIT(has_arrived(one[0]) && has_arrived(other[0]));
    struct pollfd set[] = {{one[0], POLLIN, 0}, {other[0], POLLIN, 0}};
    CHECK_EQ(poll(set, COUNT(set), -1), 2);
    CHECK_READS(one[0], "a");
    CHECK_READS(other[0], "b");
  }
}

static void echo(void) {
  for (int round = 0; round < kRounds; round++) {
    CHECK_READS(one[1], "?");
    put(one[1], "!");
  }
}

// A read that wins the race with the poller leaves an event behind, which says nothing of the next poll.
static void reports_no_bytes_twice(void) {
  const pthread_t peer = spawn(echo);
  for (int round = 0; round < kRounds; round++) {
    char bytes[8];
    put(one[0], "?");
    if (round % 2) CHECK_EQ(poll_one(one[0], POLLIN, -1), 1);
    for (; recv(one[0], bytes, sizeof bytes, MSG_DONTWAIT) != 1; sched_yield()) CHECK_0(round % 2);
  }
  join(peer);
  CHECK_0(poll_one(one[0], POLLIN, kShortMs));
}

static void half_close(void) { CHECK_0(shutdown(one[1], SHUT_WR)); }

static void reset(void) {
  set_abortive_close(other[1]);
  CHECK_0(close(other[1]));
}

static void expect_after(Action action, int fd, short events) {
  const pthread_t thread = later(action);
  struct pollfd entry = {fd, POLLIN | POLLRDHUP, 0};
  CHECK_EQ(poll(&entry, 1, -1), 1);
  CHECK_EQ(entry.revents & events, events);
  join(thread);
}

int main(void) {
  dry_pair(one);
  dry_pair(other);
  fills_in_every_entry();
  misses_nothing_that_came_before();
  reports_no_bytes_twice();
  expect_after(half_close, one[0], POLLIN | POLLRDHUP);
  expect_after(reset, other[0], POLLIN | POLLRDHUP);
}
