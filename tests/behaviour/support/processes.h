// processes.h: children, limits and /proc.
#pragma once

#include <dirent.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "tests/behaviour/support/threads.h"

static inline pid_t fork_child(Action action) {
  fflush(stdout);
  const pid_t child = CHECK_OK(fork());
  if (child) return child;
  action();
  exit(0);
}

static inline int status_of(pid_t child) {
  int status;
  CHECK_EQ(TEMP_FAILURE_RETRY(waitpid(child, &status, 0)), child);
  return status;
}

#define CHECK_SUCCEEDS(child) CHECK_0(status_of(child))
#define CHECK_DIES_OF(child, number) CHECK_EQ(WTERMSIG(status_of(child)), number)

static inline void* shared_memory(size_t size) {
  return (void*)CHECK_OK(mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0));
}

static inline void* forbidden_page(void) {
  return (void*)CHECK_OK(mmap(NULL, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
}

static inline void set_limit(int resource, rlim_t soft) {
  struct rlimit limit;
  CHECK_0(getrlimit(resource, &limit));
  limit.rlim_cur = soft;
  CHECK_0(setrlimit(resource, &limit));
}

static inline int count_entries(const char* path) {
  DIR* folder = opendir(path);
  CHECK(folder);
  int count = 0;
  for (struct dirent* entry; (entry = readdir(folder));) count += entry->d_name[0] != '.';
  closedir(folder);
  return count;
}

// The number after "NAME:" in a file like /proc/self/status, or -1 if the task has gone.
static inline long status_field(const char* path, const char* name) {
  FILE* file = fopen(path, "r");
  if (!file) return -1;
  long value = -1;
  const size_t length = strlen(name);
  for (char line[512]; fgets(line, sizeof line, file);)
    if (!strncmp(line, name, length) && line[length] == ':') value = atol(line + length + 1);
  fclose(file);
  return value;
}

// A process sees the program's threads in /proc/self/task, so a child looks. The list ends with 0.
static inline const pid_t* kernel_thread_ids(void) {
  enum { kMost = 1023 };
  static pid_t* ids;
  if (!ids) ids = (pid_t*)shared_memory((kMost + 1) * sizeof *ids);
  char path[64];
  snprintf(path, sizeof path, "/proc/%d/task", getpid());
  const pid_t child = CHECK_OK(fork());
  if (child == 0) {
    DIR* tasks = opendir(path);
    int count = 0;
    for (struct dirent* entry; count < kMost && (entry = readdir(tasks));)
      if (entry->d_name[0] != '.') ids[count++] = atoi(entry->d_name);
    ids[count] = 0;
    _exit(0);
  }
  CHECK_SUCCEEDS(child);
  return ids;
}

static inline bool every_kernel_thread_has(const char* name, long expected) {
  int agreeing = 0, differing = 0;
  for (const pid_t* id = kernel_thread_ids(); *id; id++) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/status", *id);
    const long value = status_field(path, name);
    agreeing += value == expected;
    differing += value != expected && value != -1;
  }
  return agreeing && !differing;
}
