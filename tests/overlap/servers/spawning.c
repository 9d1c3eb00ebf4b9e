// The first line says how to start a child, and with what status it exits. The child waits for a second
// line and echoes it. The server then sends the status.
#include <spawn.h>
#include <sys/wait.h>

#include "tests/overlap/servers/common.h"

static void reap(__attribute__((unused)) int number) {
  const int before = errno;
  while (waitpid(-1, NULL, WNOHANG) > 0) {
  }
  errno = before;
}

static int wait_for(pid_t child, pid_t wanted) {
  int status = 0;
  return waitpid(wanted, &status, 0) == child ? status : -1;
}

static int run_child(int fd, const char* how, int code) {
  char command[128];
  snprintf(command, sizeof command, "echo started >&%d; read x <&%d; echo $x >&%d; exit %d", fd, fd, fd,
           code);
  char* arguments[] = {"bash", "-c", command, NULL};
  char quoted[160];
  snprintf(quoted, sizeof quoted, "exec bash -c '%s'", command);
  if (strcmp(how, "system") == 0) return system(quoted);
  if (strcmp(how, "popen") == 0) return pclose(popen(quoted, "r"));
  pid_t child = 0;
  if (strcmp(how, "spawn") == 0) {
    posix_spawnp(&child, "bash", NULL, NULL, arguments, environ);
    return wait_for(child, child);
  }
  if (strcmp(how, "vfork") == 0) {
    if ((child = vfork()) == 0) {
      execvp("bash", arguments);
      _exit(127);
    }
    return wait_for(child, -1);
  }
  if (strcmp(how, "early") == 0) {  // The child has ended while its parent still reads.
    if ((child = fork()) == 0) _exit(code);
    put(fd, "started\n");
    if (read_line(fd, command, sizeof command)) put(fd, command);
  } else if ((child = fork()) == 0) {
    put(fd, "started\n");
    if (read_line(fd, command, sizeof command)) put(fd, command);
    exit(code);
  }
  return wait_for(child, -1);
}

int main(int argc, char** argv) {
  if (has_word(argv, "reap")) on(SIGCHLD, reap, 0);
  const int listener = listen_on(argv[argc - 1]);
  for (;;) {
    char line[64], how[16];
    int code = 0;
    const int fd = accept(listener, NULL, NULL);
    if (fd < 0) return 1;
    FILE* out = fdopen(fd, "w");
    fputs("status ", out);  // It stays in the buffer, which another handler's child must not flush.
    if (read_line(fd, line, sizeof line) && sscanf(line, "%15s %d", how, &code) == 2)
      fprintf(out, "%d\n", run_child(fd, how, code) >> 8);
    fclose(out);
  }
}
