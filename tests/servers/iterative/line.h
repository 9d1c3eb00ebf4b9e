/* What every case shares: the listener, and reading one line. */
#pragma once

#include <string.h>
#include "listen.h"

/* Reads until a newline arrives. Returns the length, or 0 when the client has gone. */
static inline size_t read_line(int fd, char* buf, size_t size) {
  size_t used = 0;
  while (used == 0 || buf[used - 1] != '\n') {
    ssize_t n = recv(fd, buf + used, size - 1 - used, 0);
    if (n <= 0) return 0;
    used += n;
  }
  buf[used] = '\0';
  return used;
}
