// Echoes lines. Its SIGUSR1 handler jumps back to the top of the loop.
#include <setjmp.h>

#include "tests/overlap/servers/common.h"

static sigjmp_buf top;
static int listener;

static void jump(int number) { siglongjmp(top, number); }

int main(int argc, char** argv) {
  on(SIGUSR1, jump, 0);
  listener = listen_on(argv[argc - 1]);
  if (sigsetjmp(top, 1)) put(STDOUT_FILENO, "jumped\n");
  for (;;) {
    const int fd = accept(listener, NULL, NULL);
    echo_lines(fd);
    close(fd);
  }
}
