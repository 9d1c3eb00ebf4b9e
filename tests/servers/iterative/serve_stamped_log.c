/* A log file opened at the start, time stamps, select with a timeout, and a tidy end on SIGTERM. */
#include <errno.h>
#include <stdarg.h>
#include <sys/select.h>
#include <time.h>

#include "line.h"

static FILE* journal;
static volatile sig_atomic_t stopping;
static const char* const levels[] = {"debug", "info", "error"};

static void on_signal(int number) { stopping = number; }

static void note(int level, const char* format, ...) {
  static char stamp[32];
  time_t now = time(NULL);
  va_list arguments;
  strftime(stamp, sizeof stamp, "%F %T", localtime(&now));
  fprintf(journal, "%s [%s] ", stamp, levels[level]);
  va_start(arguments, format);
  vfprintf(journal, format, arguments);
  va_end(arguments);
  fputc('\n', journal);
  fflush(journal);
}

static int is_readable(int fd) {
  fd_set set;
  struct timeval patience = {30, 0};
  FD_ZERO(&set);
  FD_SET(fd, &set);
  return select(fd + 1, &set, NULL, NULL, &patience) > 0 && FD_ISSET(fd, &set);
}

int main(int argc, char** argv) {
  int listener = listen_on(argv[argc - 1]);
  struct sigaction action = {.sa_handler = on_signal};
  sigaction(SIGTERM, &action, NULL);
  journal = fopen("journal", "a");
  while (!stopping) {
    char line[256];
    int fd = accept(listener, NULL, NULL);
    if (fd < 0) {
      if (errno != EINTR) note(2, "accept: %s", strerror(errno));
      continue;
    }
    for (size_t n; is_readable(fd) && (n = read_line(fd, line, sizeof line));) {
      note(1, "%zu bytes: %.*s", n, (int)n - 1, line);
      write(fd, line, n);
    }
    close(fd);
  }
  close(listener);
  note(1, "stopped by signal %d", stopping);
  fclose(journal);
  unlink("pid");
}
