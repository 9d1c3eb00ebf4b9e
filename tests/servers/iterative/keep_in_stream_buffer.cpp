// The count of bytes sent is kept by a virtual function that only libstdc++ calls.
#include <ostream>

#include "line.h"

static long sent;

struct SocketBuffer : std::streambuf {
  explicit SocketBuffer(int fd) : fd(fd) {}
  int overflow(int c) override { return dprintf(fd, "%ld:%c", ++sent, c) > 0 ? c : EOF; }
  int fd;
};

int main(int argc, char** argv) {
  const int listener = listen_on(argv[argc - 1]);
  for (;;) {
    SocketBuffer buffer(accept(listener, nullptr, nullptr));
    std::ostream(&buffer) << "hello\n";
    close(buffer.fd);
  }
}
