/* A std::map in main's frame. */
#include <map>
#include <string>
#include "line.h"

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  std::map<std::string, int> store;
  for (;;) {
    char line[256];
    int fd = accept(listener, nullptr, nullptr);
    if (read_line(fd, line, sizeof line)) {
      store[line] = fd;
      dprintf(fd, "%zu\n", store.size());
    }
    close(fd);
  }
}
