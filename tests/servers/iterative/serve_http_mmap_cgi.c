/* A teaching web server: a buffered reader, sscanf, files by mmap, and CGI by fork and exec. */
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "line.h"

extern char** environ;

typedef struct {
  int fd, left;
  char *next, bytes[8192];
} Reader;

static ssize_t take(Reader* in, char* to, size_t most) {
  while (in->left <= 0) {
    in->left = read(in->fd, in->bytes, sizeof in->bytes);
    if (in->left <= 0) return in->left;
    in->next = in->bytes;
  }
  int n = in->left < most ? in->left : most;
  memcpy(to, in->next, n);
  in->next += n, in->left -= n;
  return n;
}

ssize_t take_line(Reader* in, char* line, size_t size) {
  size_t n = 0;
  for (char c; n + 1 < size && take(in, &c, 1) == 1;) {
    line[n++] = c;
    if (c == '\n') break;
  }
  line[n] = 0;
  return n;
}

void refuse(int fd, const char* status, const char* cause) {
  char page[8192];
  sprintf(page, "HTTP/1.0 %s\r\n\r\n<p>%.200s", status, cause);
  write(fd, page, strlen(page));
}

void type_of(const char* name, char* type) {
  if (strstr(name, ".html"))
    strcpy(type, "text/html");
  else if (strstr(name, ".png"))
    strcpy(type, "image/png");
  else
    strcpy(type, "text/plain");
}

void send_file(int fd, const char* name, int size) {
  char type[64], head[256];
  type_of(name, type);
  sprintf(head, "HTTP/1.0 200 OK\r\nContent-Length: %d\r\nContent-Type: %s\r\n\r\n", size, type);
  write(fd, head, strlen(head));
  int file = open(name, O_RDONLY, 0);
  char* bytes = mmap(0, size, PROT_READ, MAP_PRIVATE, file, 0);
  close(file);
  write(fd, bytes, size);
  munmap(bytes, size);
}

void run_program(int fd, char* name, const char* query) {
  char* arguments[] = {name, NULL};
  dprintf(fd, "HTTP/1.0 200 OK\r\n");
  if (fork() == 0) {
    setenv("QUERY_STRING", query, 1);
    dup2(fd, STDOUT_FILENO);
    execve(name, arguments, environ);
    exit(1);
  }
  wait(NULL);
}

void serve(int fd) {
  char line[1024], method[1024], target[1024], name[1100];
  struct stat status;
  Reader in;
  in.fd = fd, in.left = 0, in.next = in.bytes;
  if (!take_line(&in, line, sizeof line)) return;
  method[0] = 0;
  sscanf(line, "%s %s", method, target);
  if (strcasecmp(method, "GET")) return refuse(fd, "501 Not Implemented", method);
  while (take_line(&in, line, sizeof line) > 0 && strcmp(line, "\r\n")) printf("%s", line);
  char* query = strchr(target, '?');
  if (query) *query++ = 0;
  strcpy(name, ".");
  strcat(name, target);
  if (target[strlen(target) - 1] == '/') strcat(name, "index.html");
  if (strstr(name, "..") || stat(name, &status) < 0) return refuse(fd, "404 Not Found", name);
  if (strstr(target, "cgi-bin"))
    run_program(fd, name, query ? query : "");
  else
    send_file(fd, name, status.st_size);
}

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  while (1) {
    int fd = accept(listener, NULL, NULL);
    serve(fd);
    close(fd);
  }
}
