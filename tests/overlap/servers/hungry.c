// A line gives a count and a size in KiB. It allocates and fills that, says so, and frees it at the next
// line.
#include "tests/overlap/servers/common.h"

static __attribute__((noinline)) void serve(int fd) {
  char line[64];
  size_t count = 0, kibibytes = 0;
  if (!read_line(fd, line, sizeof line) || sscanf(line, "%zu %zu", &count, &kibibytes) != 2) return;
  void** list = NULL;
  for (; count != 0; --count) {
    void** block = malloc(kibibytes << 10);
    if (!block) break;
    memset(block, 1, kibibytes << 10);
    *block = list;
    list = block;
  }
  put(fd, count == 0 ? "allocated\n" : "failed\n");
  read_line(fd, line, sizeof line);
  while (list) {
    void** next = *list;
    free(list);
    list = next;
  }
}

int main(int argc, char** argv) {
  const int listener = listen_on(argv[argc - 1]);
  for (;;) {
    const int fd = accept(listener, NULL, NULL);
    serve(fd);
    close(fd);
  }
}
