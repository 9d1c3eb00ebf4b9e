/* All input and output goes through stdio, which calls the kernel from inside libc. */
#include "line.h"

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  for (;;) {
    char line[256];
    int fd = accept(listener, NULL, NULL);
    FILE *in = fdopen(fd, "r"), *out = fdopen(dup(fd), "w");
    while (fgets(line, sizeof line, in)) {
      fputs(line, out);
      fflush(out);
    }
    fclose(in);
    fclose(out);
  }
}
