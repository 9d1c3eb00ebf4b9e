// Echoes one line. After "quit" it logs errno and a number from the upper half of a vector argument.
#include <immintrin.h>

#include "tests/overlap/servers/common.h"

__attribute__((noinline)) void note(__m256d numbers) { printf("%.0f %m\n", numbers[3]); }

int main(int argc, char** argv) {
  const int listener = listen_on(argv[argc - 1]);
  for (;;) {
    char line[64] = "";
    const int fd = accept(listener, NULL, NULL);
    read_line(fd, line, sizeof line);
    put(fd, line);
    close(fd);
    errno = 0;
    if (line[0] == 'q' && access("missing", F_OK) != 0) {
      note((__m256d){5, 6, 7, 8});
      return 0;
    }
    note((__m256d){1, 2, 3, 4});
  }
}
