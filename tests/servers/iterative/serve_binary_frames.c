/* Messages with a length in front, a growing heap buffer, a recursive function and writev. */
#include <stdint.h>
#include <sys/uio.h>

#include "line.h"

struct header {
  uint16_t kind, flags;
  uint32_t length;
};

static int read_all(int fd, void* to, size_t size) {
  for (size_t done = 0; done < size;) {
    ssize_t n = read(fd, (char*)to + done, size - done);
    if (n <= 0) return 0;
    done += n;
  }
  return 1;
}

static uint32_t checksum(const unsigned char* bytes, size_t size) {
  if (size < 2) return size ? *bytes : 0;
  return checksum(bytes, size / 2) * 31 + checksum(bytes + size / 2, size - size / 2);
}

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  for (;;) {
    int fd = accept(listener, NULL, NULL);
    struct header header;
    unsigned char* body = NULL;
    while (read_all(fd, &header, sizeof header) && ntohl(header.length) < 1 << 20) {
      size_t length = ntohl(header.length);
      if (!(body = realloc(body, length + 1)) || !read_all(fd, body, length)) break;
      uint32_t sum = htonl(checksum(body, length));
      struct iovec parts[] = {{&sum, sizeof sum}, {body, header.kind ? length : 0}};
      writev(fd, parts, 2);
    }
    free(body);
    close(fd);
  }
}
