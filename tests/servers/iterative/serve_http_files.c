/* A small web server: a static request buffer, sscanf, a type by suffix, a file in pieces, and a log. */
#include <fcntl.h>
#include <sys/stat.h>

#include "line.h"

static char request[2048];

static const char* type_of(const char* path) {
  const char* dot = strrchr(path, '.');
  if (dot && strcmp(dot, ".html") == 0) return "text/html";
  return "application/octet-stream";
}

static int read_head(int fd) {
  size_t used = 0;
  do {
    ssize_t n = read(fd, request + used, sizeof request - 1 - used);
    if (n <= 0) return 0;
    used += n;
    request[used] = '\0';
  } while (!strstr(request, "\r\n\r\n"));
  return 1;
}

static int answer(int fd) {
  char method[16], target[256], path[300], head[256], bytes[4096];
  struct stat status;
  if (sscanf(request, "%15s %255s", method, target) != 2 || strcmp(method, "GET") != 0) return 400;
  if (strstr(target, "..")) return 403;
  snprintf(path, sizeof path, ".%s", target);
  int file = open(path, O_RDONLY);
  if (file < 0) return 404;
  fstat(file, &status);
  sprintf(head, "HTTP/1.0 200 OK\r\nContent-Type: %s\r\nContent-Length: %ld\r\n\r\n", type_of(path),
          (long)status.st_size);
  write(fd, head, strlen(head));
  for (ssize_t n; (n = read(file, bytes, sizeof bytes)) > 0;) write(fd, bytes, n);
  close(file);
  return 200;
}

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  for (;;) {
    struct sockaddr_in peer;
    socklen_t size = sizeof peer;
    int fd = accept(listener, (struct sockaddr*)&peer, &size);
    if (fd < 0) {
      perror("accept");
      continue;
    }
    int status = read_head(fd) ? answer(fd) : 400;
    if (status != 200) dprintf(fd, "HTTP/1.0 %d Sorry\r\n\r\n", status);
    printf("%s got status %d\n", inet_ntoa(peer.sin_addr), status);
    close(fd);
  }
}
