// measure.h: a process's time and memory, for the benchmark programs in C and in C++.
#pragma once

#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static inline double microseconds_on(clockid_t clock) {
  struct timespec now;
  if (clock_gettime(clock, &now) != 0) err(1, "the measured process is gone");
  return now.tv_sec * 1e6 + now.tv_nsec / 1e3;
}

// A number from /proc/PID/status. `key` includes the colon.
static inline long status_field(pid_t pid, const char* key) {
  char line[256];
  snprintf(line, sizeof line, "/proc/%d/status", pid);
  FILE* status = fopen(line, "r");
  if (!status) err(1, "%s", line);
  long value = 0;
  while (fgets(line, sizeof line, status)) {
    if (strncmp(line, key, strlen(key)) == 0) value = atol(line + strlen(key));
  }
  fclose(status);
  return value;
}

// Page tables, and the kernel stack (16 KiB) and task (about 8) behind each thread. Socket memory is left
// out, being the same for every design.
static inline double kernel_memory_kib(pid_t pid) {
  return status_field(pid, "VmPTE:") + 24 * status_field(pid, "Threads:");
}

// What concurrency costs: that, and the process's own pages.
static inline double memory_kib(pid_t pid) {
  return status_field(pid, "RssAnon:") + status_field(pid, "RssShmem:") + kernel_memory_kib(pid);
}
