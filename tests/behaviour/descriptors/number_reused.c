// Nothing known of a closed descriptor applies to the next with its number, however it was closed.
#include "tests/behaviour/harness.h"

int main(void) {
  start_runtime();
  for (int way = 0; way < 4; way++) {
    int old[2], next[2];
    unix_pair(old);
    CHECK_READ_WAITS(old[0], old[1]);
    set_timeout(old[0], SO_RCVTIMEO, 1);
    const int survivor = dup(old[0]);  // Keeps any epoll registration alive.
    if (way == 0) CHECK_0(close(old[0]));
    if (way == 1) CHECK_0(fclose(fdopen(old[0], "r")));
    if (way == 2) CHECK_0(close_range(old[0], old[0], 0));
    if (way == 3) CHECK_0(syscall(SYS_close, old[0]));
    CHECK_FAILS(read_byte(old[0]), EBADF);
    CHECK_0(way % 2 ? pipe(next) : socketpair(AF_UNIX, SOCK_STREAM, 0, next));
    CHECK_EQ(next[0], old[0]);
    put(old[1], "stale");
    CHECK_READ_WAITS(next[0], next[1]);
    CHECK_READS(survivor, "stale");
  }
}
