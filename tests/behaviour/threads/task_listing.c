// /proc/self/task lists the program's threads, and each one's folder is its own by any path.
#include <limits.h>

#include "tests/behaviour/harness.h"

enum { kThreads = 5 };

static atomic_int named;

static void expect_identity(int folder, const char* path, pid_t id) {
  char text[4096] = "", expected[64];
  const int fd = CHECK_OK(openat(folder, path, O_RDONLY));
  CHECK_GE(read(fd, text, sizeof text - 1), 1);
  CHECK_0(close(fd));
  snprintf(expected, sizeof expected, "Name:\tt%d\n", id);
  CHECK(strstr(text, expected));
  snprintf(expected, sizeof expected, "\nPid:\t%d\n", id);
  CHECK(strstr(text, expected));
  CHECK(strstr(text, "SigBlk:\t0000000000000800\n"));
}

static void introduce(void) {
  char text[64], resolved[PATH_MAX];
  snprintf(text, sizeof text, "t%d", gettid());
  CHECK_0(prctl(PR_SET_NAME, text));
  mask(SIG_BLOCK, SIGUSR2);
  snprintf(text, sizeof text, "/proc/%d/task/%d", getpid(), gettid());
  CHECK_STR(realpath("/proc/thread-self", resolved), text);
  expect_identity(CHECK_OK(open("/proc", O_PATH)), "thread-self/status", gettid());
  expect_identity(CHECK_OK(open("/proc/thread-self", O_DIRECTORY)), "status", gettid());
  ++named;
}

static void introduce_and_rest(void) {
  introduce();
  block_forever();
}

static void visit(DIR* tasks, const char* name) {
  char path[300];
  struct stat folder;
  CHECK_0(fstatat(dirfd(tasks), name, &folder, AT_SYMLINK_NOFOLLOW));
  snprintf(path, sizeof path, "%s/status", name);
  expect_identity(dirfd(tasks), path, atoi(name));
  snprintf(path, sizeof path, "/proc//self/./task/%s/status", name);
  expect_identity(AT_FDCWD, path, atoi(name));
  expect_identity(CHECK_OK(openat(dirfd(tasks), name, O_DIRECTORY)), "status", atoi(name));
}

// With room for one entry at a time.
static int count_by_call(long number) {
  char entry[40];
  const int fd = CHECK_OK(open("/proc/self/task", O_DIRECTORY));
  int count = 0;
  while (CHECK_OK(syscall(number, fd, entry, sizeof entry)) != 0) count++;
  return count;
}

int main(void) {
  handle(SIGUSR1, record_signal, 0);
  for (int i = 1; i < kThreads; i++) spawn(introduce_and_rest);
  introduce();
  AWAIT(named == kThreads);
  CHECK_EQ(count_by_call(SYS_getdents64), kThreads + 2);
  CHECK_EQ(count_by_call(SYS_getdents), kThreads + 2);
  DIR* tasks = opendir("/proc/self/task");
  for (struct dirent* entry; (entry = readdir(tasks));)
    if (entry->d_name[0] != '.') visit(tasks, entry->d_name);
  rewinddir(tasks);
  for (struct dirent* entry; (entry = readdir(tasks));)
    if (entry->d_name[0] != '.') CHECK_0(tgkill(getpid(), atoi(entry->d_name), SIGUSR1));
  AWAIT(signals_seen == kThreads);
}
