// A reader and a writer wait on one socket together, and one event serves several readers.
#include "tests/behaviour/harness.h"

static int ends[2];

static void transfer(long role) {
  if (role < 2) CHECK_EQ(write(ends[role], pattern(kBig), kBig), kBig);
  if (role >= 2) read_big_later(ends[role - 2]);
}

static void take_one(void) { CHECK_EQ(read_byte(ends[0]), 1); }

int main(void) {
  narrow_tcp_pair(ends);
  in_parallel(4, transfer);
  const pthread_t readers[] = {spawn(take_one), spawn(take_one), spawn_blocked(take_one)};
  put(ends[1], "abc");
  for (int i = 0; i < COUNT(readers); i++) join(readers[i]);
}
