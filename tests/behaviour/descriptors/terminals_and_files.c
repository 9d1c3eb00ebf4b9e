// Terminals wait like sockets. Regular files, which epoll refuses, are read in full even when uncached.
#include "tests/behaviour/harness.h"

int main(void) {
  start_runtime();
  const int file = CHECK_OK(open("data", O_RDWR | O_CREAT, 0600));
  char* data = pattern(kBig);
  CHECK_EQ(write(file, data, kBig), kBig);
  CHECK_0(fsync(file));
  CHECK_0(posix_fadvise(file, kBig / 2, 0, POSIX_FADV_DONTNEED));
  CHECK_0(lseek(file, 0, SEEK_SET));
  char* copy = malloc(kBig);
  CHECK_EQ(read(file, copy, kBig), kBig);
  CHECK_0(memcmp(copy, data, kBig));
  CHECK_READS(file, "");
  CHECK_EQ(poll_one(file, POLLIN, -1), 1);

  const int master = posix_openpt(O_RDWR | O_NOCTTY);
  if (master < 0) skip("no pseudo-terminals");
  CHECK_0(unlockpt(master));
  const int terminal = CHECK_OK(open(ptsname(master), O_RDWR | O_NOCTTY));
  CHECK_READ_WAITS(master, terminal);
}
