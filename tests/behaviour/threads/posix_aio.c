// glibc serves asynchronous I/O from threads of its own, on its smallest stacks.
#include <aio.h>

#include "tests/behaviour/harness.h"

int main(void) {
  int ends[2];
  char got[8] = "";
  tcp_pair(ends);
  struct aiocb request = {.aio_fildes = ends[0], .aio_buf = got, .aio_nbytes = sizeof got};
  request.aio_sigevent.sigev_notify = SIGEV_NONE;
  const struct aiocb* const awaited[] = {&request};
  CHECK_0(aio_read(&request));
  CHECK_FAILS(aio_suspend(awaited, 1, &kShort), EAGAIN);
  put_later(ends[1]);
  CHECK_0(aio_suspend(awaited, 1, NULL));
  CHECK_EQ(aio_return(&request), 1);
  CHECK_STR(got, "x");
}
