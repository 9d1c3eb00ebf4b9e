// What these servers share. Each is run as "NAME [WORD]... PORT".
#pragma once

#include <errno.h>
#include <stdbool.h>

#include "tests/servers/iterative/line.h"

static inline bool has_word(char** argv, const char* word) {
  while (*++argv) {
    if (strcmp(*argv, word) == 0) return true;
  }
  return false;
}

static inline void put(int fd, const char* text) {
  if (write(fd, text, strlen(text)) < 0) perror("write");
}

static inline void echo_lines(int fd) {
  char line[256];
  while (read_line(fd, line, sizeof line)) put(fd, line);
}

static inline void on(int number, void (*handler)(int), int flags) {
  const struct sigaction action = {.sa_handler = handler, .sa_flags = flags};
  sigaction(number, &action, NULL);
}
