// A program can be named by a path through a thread's folder of /proc.
#include "tests/behaviour/harness.h"

static void execute(long way) {
  char path[64];
  // The loader takes it too, and is the executable when it has been run by name.
  char* arguments[] = {"program", "--version", NULL};
  snprintf(path, sizeof path, way == 0 ? "/proc/self/task/%d/exe" : "/proc/%d/exe", gettid());
  CHECK_OK(way == 0 ? execv(path, arguments) : execveat(AT_FDCWD, path, arguments, environ, 0));
}

static void by_execve(void) { join(spawn_with(execute, 0)); }
static void by_execveat(void) { join(spawn_with(execute, 1)); }

int main(int count, char** arguments) {
  if (count > 1) return puts(arguments[1]), 0;
  start_runtime();
  CHECK_SUCCEEDS(fork_child(by_execve));
  CHECK_SUCCEEDS(fork_child(by_execveat));
}
