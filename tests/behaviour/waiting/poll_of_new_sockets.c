// poll reports every socket that was readable before it began, also those that nobody has waited on yet.
#include <sched.h>
#include <sys/ioctl.h>

#include "tests/behaviour/harness.h"

enum { kSockets = 32 };
static atomic_bool stop;

// Keeps a second loop busy, and often looking for events.
static void be_busy(void) {
  while (!stop) {
    for (const long end = clock_us(CLOCK_MONOTONIC) + 30; clock_us(CLOCK_MONOTONIC) < end;) {
    }
    sched_yield();
  }
}

static int unread(int fd) {
  int count = 0;
  CHECK_0(ioctl(fd, FIONREAD, &count));
  return count;
}

int main(void) {
  const pthread_t busy[] = {spawn(be_busy), spawn(be_busy)};
  for (int round = 0; round < 100; round++) {
    int ends[kSockets][2];
    struct pollfd entries[kSockets];
    for (int i = 0; i < kSockets; i++) {
      tcp_pair(ends[i]);
      CHECK_FAILS(recv(ends[i][0], &(char){0}, 1, MSG_DONTWAIT), EAGAIN);
      put(ends[i][1], "x");
      AWAIT(unread(ends[i][0]) == 1);
      entries[i] = (struct pollfd){ends[i][0], POLLIN, 0};
    }
    CHECK_EQ(poll(entries, kSockets, kForeverMs), kSockets);
    for (int i = 0; i < kSockets; i++) close(ends[i][0]), close(ends[i][1]);
  }
  stop = true;
  for (int i = 0; i < COUNT(busy); i++) join(busy[i]);
}
