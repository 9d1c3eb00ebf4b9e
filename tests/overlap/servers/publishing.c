// Sends the file "page" in the way that the line says, or has a script rewrite it.
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "tests/overlap/servers/common.h"

static void send_page(int fd, char how) {
  struct stat status;
  if (stat("page", &status) != 0) return;
  setsockopt(fd, SOL_SOCKET, SO_SNDBUF, &(int){4096}, sizeof(int));
  const int page = open("page", O_RDONLY);
  if (how == 's') sendfile(fd, page, NULL, status.st_size);
  char* bytes = how == 'm' ? mmap(NULL, status.st_size, PROT_READ, MAP_SHARED, page, 0) : NULL;
  close(page);
  if (!bytes) return;
  if (write(fd, bytes, status.st_size) < 0) perror("write");
  munmap(bytes, status.st_size);
}

int main(int argc, char** argv) {
  const int listener = listen_on(argv[argc - 1]);
  for (;;) {
    char line[64] = "";
    const int fd = accept(listener, NULL, NULL);
    read_line(fd, line, sizeof line);
    if (line[0] == 'e') {
      FILE* script = popen("./edit", "r");
      if (fgets(line, sizeof line, script)) put(fd, line);
      pclose(script);
    } else {
      send_page(fd, line[0]);
    }
    close(fd);
  }
}
