/* Blocks inside a catch block, then rethrows: the exception in hand is the connection's own. */
#include <stdexcept>
#include <string>
#include "line.h"

static bool serve_line(int fd) {
  char buf[256];
  if (!read_line(fd, buf, sizeof buf)) return false;
  try {
    throw std::runtime_error(buf);
  } catch (...) {
    usleep(5000);
    throw;
  }
}

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  for (;;) {
    int fd = accept(listener, nullptr, nullptr);
    for (bool open = true; open;) try {
        open = serve_line(fd);
      } catch (const std::exception& e) {
        const std::string text = e.what();
        write(fd, text.data(), text.size());
      }
    close(fd);
  }
}
