// With room for only 64 descriptors, holds three files open for a while and then echoes a line.
#include <fcntl.h>
#include <sys/resource.h>

#include "tests/overlap/servers/common.h"

int main(int argc, char** argv) {
  setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64});
  const int listener = listen_on(argv[argc - 1]);
  for (;;) {
    char line[64];
    const int fd = accept(listener, NULL, NULL);
    if (fd < 0) return 1;
    if (read_line(fd, line, sizeof line)) {
      const int a = open("/dev/null", O_RDONLY), b = open("/dev/null", O_RDONLY),
                c = open("/dev/null", O_RDONLY);
      usleep(2000);
      put(fd, a >= 0 && b >= 0 && c >= 0 ? line : "no descriptor\n");
      close(a);
      close(b);
      close(c);
    }
    close(fd);
  }
}
