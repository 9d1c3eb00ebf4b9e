// Runtimes look themselves up under /proc/self/task by their own id.
#include "tests/behaviour/harness.h"

static void test(void) {
  char path[64];
  struct stat status;
  snprintf(path, sizeof path, "/proc/self/task/%d", gettid());
  CHECK_0(stat(path, &status));
  CHECK(S_ISDIR(status.st_mode));
  snprintf(path, sizeof path, "/proc/self/task/%d/status", gettid());
  CHECK_EQ(status_field(path, "Tgid"), getpid());
  snprintf(path, sizeof path, "/proc/%d/task/%d/stat", getpid(), gettid());
  CHECK_EQ(read_byte(CHECK_OK(open(path, O_RDONLY))), 1);
}

int main(void) { on_new_and_main_thread(test); }
