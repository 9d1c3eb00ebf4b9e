/* A client that sends nothing gets the line that getline read from the one before. */
#include "line.h"

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  char* line = NULL;
  size_t capacity = 0;
  for (;;) {
    FILE* in = fdopen(accept(listener, NULL, NULL), "r");
    if (getline(&line, &capacity, in) < 0 && line) dprintf(fileno(in), "%s", line);
    fclose(in);
  }
}
