/* The first client is the operator, so later ones must not start where it did. */
#include "line.h"

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]), fd = accept(listener, NULL, NULL);
  dprintf(fd, "you are the operator\n");
  for (;;) {
    close(fd);
    fd = accept(listener, NULL, NULL);
    dprintf(fd, "you are a guest\n");
  }
}
