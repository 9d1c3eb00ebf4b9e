/* Every call is wrapped, errors go through a variadic logger, and lines are read a byte at a time. */
#include <ctype.h>
#include <errno.h>
#include <stdarg.h>
#include <syslog.h>

#include "line.h"

int is_daemon;

static void report(int level, const char* format, va_list arguments) {
  char text[512];
  int cause = errno;
  vsnprintf(text, sizeof text - 64, format, arguments);
  size_t used = strlen(text);
  snprintf(text + used, sizeof text - used - 1, ": %s", strerror(cause));
  strcat(text, "\n");
  if (is_daemon)
    syslog(level, "%s", text);
  else
    fputs(text, stderr);
}

void fatal(const char* format, ...) {
  va_list arguments;
  va_start(arguments, format);
  report(LOG_ERR, format, arguments);
  va_end(arguments);
  exit(1);
}

__attribute__((noinline)) int Accept(int listener, struct sockaddr* address, socklen_t* size) {
  for (;;) {
    int fd = accept(listener, address, size);
    if (fd >= 0) return fd;
    if (errno != ECONNABORTED && errno != EINTR) fatal("%s on %d", "accept", listener);
  }
}

void Write(int fd, const void* data, size_t left) {
  for (const char* next = data; left > 0;) {
    ssize_t n = write(fd, next, left);
    if (n < 0 && errno == EINTR) continue;
    if (n <= 0) fatal("write");
    left -= n, next += n;
  }
}

ssize_t Readline(int fd, char* next, size_t size) {
  size_t n;
  for (n = 1; n < size; n++) {
    char c;
    ssize_t got = read(fd, &c, 1);
    if (got < 0) fatal("read");
    if (got == 0) {
      *next = 0;
      return n - 1;
    }
    if ((*next++ = c) == '\n') break;
  }
  *next = 0;
  return n;
}

void shout(int fd) {
  static char line[4096];
  for (ssize_t n; (n = Readline(fd, line, sizeof line)) > 0;) {
    for (ssize_t i = 0; i < n; i++) line[i] = toupper((unsigned char)line[i]);
    Write(fd, line, n);
  }
}

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  for (;;) {
    struct sockaddr_in peer;
    socklen_t size = sizeof peer;
    int fd = Accept(listener, (struct sockaddr*)&peer, &size);
    shout(fd);
    if (close(fd) < 0) fatal("close");
  }
}
