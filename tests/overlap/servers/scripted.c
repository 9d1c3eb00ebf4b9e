// Has a script answer each line, started in the way that the line says.
#include <sys/wait.h>

#include "tests/overlap/servers/common.h"

int main(int argc, char** argv) {
  const int listener = listen_on(argv[argc - 1]);
  for (;;) {
    char line[64];
    const int fd = accept(listener, NULL, NULL);
    if (!read_line(fd, line, sizeof line)) line[0] = '\0';
    if (line[0] == 'p') {
      FILE* script = popen("./count", "r");
      if (fgets(line, sizeof line, script)) put(fd, line);
      pclose(script);
    } else if (line[0] == 'f' || line[0] == 'w') {
      if (fork() == 0) {
        dup2(fd, STDIN_FILENO);
        dup2(fd, STDOUT_FILENO);
        execl("./count", "count", line[0] == 'w' ? "wait" : NULL, NULL);
        _exit(1);
      }
      wait(NULL);
    } else {
      put(fd, line);
    }
    close(fd);
  }
}
