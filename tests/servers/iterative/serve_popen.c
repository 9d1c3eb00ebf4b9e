/* Reports on the machine through popen, into a reply that it builds piece by piece in main's frame. */
#include "line.h"

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  char request[128], name[32], piece[256], reply[4096];
  while (1) {
    int fd = accept(listener, NULL, NULL), lines;
    if (fd < 0) break;
    if (read_line(fd, request, sizeof request) && sscanf(request, "%31s %d", name, &lines) == 2) {
      FILE* program = popen(strcmp(name, "disks") == 0 ? "df" : "uptime", "r");
      reply[0] = '\0';
      for (int i = 0; i < lines && i < 15 && fgets(piece, sizeof piece, program); i++) strcat(reply, piece);
      pclose(program);
      write(fd, reply, strlen(reply));
    }
    close(fd);
  }
  close(listener);
}
