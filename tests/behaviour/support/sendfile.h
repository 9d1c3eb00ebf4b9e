// sendfile.h: a Unix socket on which sendfile has to wait.
#pragma once

#include <sys/sendfile.h>

#include "tests/behaviour/harness.h"

// Before Linux 6.5, sendfile adds pages to the socket's last packet, however full the socket is.
static inline void fill_for_sendfile(int fd, int file) {
  fill_socket(fd);
  CHECK_0(fcntl(fd, F_SETFL, O_NONBLOCK));
  while (sendfile(fd, file, &(off_t){0}, 1) == 1) {
  }
  CHECK_EQ(errno, EAGAIN);
  CHECK_0(fcntl(fd, F_SETFL, 0));
}
