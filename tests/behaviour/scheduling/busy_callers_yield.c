// A thread whose calls always succeed at once, or time out at once, still lets the others run.
#include "tests/behaviour/harness.h"

static atomic_bool stop;

static void hog(long way) {
  int ends[2];
  unix_pair(ends);
  const int zeros = open("/dev/zero", O_RDONLY);
  while (!stop) {
    if (way == 0) put(ends[1], "x"), CHECK_EQ(read_byte(ends[0]), 1);
    if (way == 1) CHECK_0(poll_one(ends[0], POLLIN, 0));
    if (way == 2) CHECK_0(sched_yield());
    if (way == 3) CHECK_EQ(read_byte(zeros), 1);
    if (way == 4) CHECK_FAILS(recv(ends[0], &(char){0}, 1, MSG_DONTWAIT), EAGAIN);
    if (way == 5) now_ms();
  }
}

int main(void) {
  int ends[2];
  tcp_pair(ends);
  for (int way = 0; way < 6; way++) {
    stop = false;
    const pthread_t first = spawn_with(hog, way), second = spawn_with(hog, way);
    CHECK_READ_WAITS(ends[0], ends[1]);
    stop = true;
    join(first);
    join(second);
  }
}
