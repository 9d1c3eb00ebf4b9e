// Every key is there from the start, so handlers change only the values, through an iterator.
#include <map>
#include <string>

#include "line.h"

int main(int argc, char** argv) {
  const int listener = listen_on(argv[argc - 1]);
  std::map<std::string, int> hits = {{"a\n", 0}, {"b\n", 0}, {"c\n", 0}};
  for (;;) {
    char line[256];
    const int fd = accept(listener, nullptr, nullptr);
    const auto found = read_line(fd, line, sizeof line) != 0 ? hits.find(line) : hits.end();
    if (found != hits.end()) dprintf(fd, "%d\n", ++found->second);
    close(fd);
  }
}
