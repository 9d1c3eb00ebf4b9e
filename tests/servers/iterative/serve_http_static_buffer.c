/* A web server with one static buffer, a table of types, and a log that it opens for each line. */
#include <fcntl.h>

#include "line.h"

#define SIZE 8096

struct {
  char *suffix, *type;
} types[] = {{"gif", "image/gif"}, {"jpg", "image/jpeg"}, {"html", "text/html"}, {0, 0}};

void note(const char* what, const char* detail) {
  char line[SIZE * 2];
  int log = open("web.log", O_CREAT | O_WRONLY | O_APPEND, 0644);
  if (log < 0) return;
  sprintf(line, "%s: %s\n", what, detail);
  write(log, line, strlen(line));
  close(log);
}

void web(int fd) {
  static char buffer[SIZE + 1];
  long n = read(fd, buffer, SIZE), i;
  if (n <= 0) return note("error", "no request");
  buffer[n] = 0;
  for (i = 0; i < n; i++)
    if (buffer[i] == '\r' || buffer[i] == '\n') buffer[i] = '*';
  note("request", buffer);
  if (strncmp(buffer, "GET /", 5)) return note("forbidden", buffer);
  for (i = 4; i < n; i++)
    if (buffer[i] == ' ') {
      buffer[i] = 0;
      break;
    }
  if (strstr(buffer, "..") || buffer[5] == '/') return note("forbidden", buffer);
  if (!strcmp(buffer, "GET /")) strcpy(buffer, "GET /index.html");
  char* type = NULL;
  size_t length = strlen(buffer);
  for (i = 0; types[i].suffix; i++) {
    size_t tail = strlen(types[i].suffix);
    if (!strncmp(&buffer[length - tail], types[i].suffix, tail)) {
      type = types[i].type;
      break;
    }
  }
  int file = type ? open(&buffer[5], O_RDONLY) : -1;
  if (file < 0) return note("not found", &buffer[5]);
  long size = lseek(file, 0, SEEK_END);
  lseek(file, 0, SEEK_SET);
  sprintf(buffer, "HTTP/1.1 200 OK\nContent-Length: %ld\nContent-Type: %s\n\n", size, type);
  write(fd, buffer, strlen(buffer));
  while ((n = read(file, buffer, SIZE)) > 0) write(fd, buffer, n);
  close(file);
}

int main(int argc, char** argv) {
  static struct sockaddr_in peer;
  int listener = listen_on(argv[argc - 1]);
  for (;;) {
    socklen_t size = sizeof peer;
    int fd = accept(listener, (struct sockaddr*)&peer, &size);
    if (fd < 0) {
      note("error", "accept");
      continue;
    }
    web(fd);
    close(fd);
  }
}
