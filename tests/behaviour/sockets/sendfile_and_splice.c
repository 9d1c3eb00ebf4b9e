// Calls that have no MSG_DONTWAIT wait for a reader that is another thread.
#include <sys/sendfile.h>

#include "tests/behaviour/harness.h"

int main(void) {
  int ends[2], tube[2];
  narrow_tcp_pair(ends);
  const int file = CHECK_OK(open("data", O_RDWR | O_CREAT, 0600));
  CHECK_EQ(write(file, pattern(kBig), kBig), kBig);
  pthread_t reader = spawn_with(read_big_later, ends[1]);
  off_t offset = 0;
  CHECK_EQ(sendfile(ends[0], file, &offset, kBig), kBig);
  CHECK_EQ(offset, kBig);
  join(reader);

  CHECK_0(pipe(tube));
  reader = spawn_with(read_big_later, ends[1]);
  for (offset = 0; offset < kBig;) {
    long held = CHECK_GE(splice(file, &offset, tube[1], NULL, kBig, 0), 1);
    while (held) held -= CHECK_GE(splice(tube[0], NULL, ends[0], NULL, held, 0), 1);
  }
  join(reader);

  put_later(ends[1]);
  CHECK_EQ(splice(ends[0], NULL, tube[1], NULL, 100, 0), 1);
  CHECK_READS(tube[0], "x");
  CHECK(!is_nonblocking(ends[0]));
}
