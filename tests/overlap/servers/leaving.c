// Echoes one line through stdio, unless the line says to leave the loop, and how.
#include "tests/overlap/servers/common.h"

static void say_goodbye(void) { puts("exit handler"); }

static __attribute__((noinline)) int serve(int listener, const char* prefix) {
  for (;;) {
    char line[256] = "";
    FILE* stream = fdopen(accept(listener, NULL, NULL), "r+");
    if (!stream) exit(1);
    fputs(prefix, stream);
    if (!read_line(fileno(stream), line, sizeof line)) line[0] = '\0';
    fprintf(stream, "%s%s", prefix, line);
    if (strcmp(line, "exit\n") == 0) exit(3);
    if (strcmp(line, "other exit\n") == 0) exit(4);
    fclose(stream);
    if (strcmp(line, "_exit\n") == 0) _exit(3);
    if (strcmp(line, "return\n") == 0) return 0;
    if (strcmp(line, "close\n") == 0) return 1;
  }
}

int main(int argc, char** argv) {
  char prefix[8];  // The exit that follows main overwrites this frame.
  snprintf(prefix, sizeof prefix, "%c", argc > 9 ? '?' : '>');
  const int listener = listen_on(argv[argc - 1]);
  atexit(say_goodbye);
  if (serve(listener, prefix) == 0) return 3;
  close(listener);
  puts("closed");
  return 3;
}
