// A thread may write its own security attributes, and no other's.
#include "tests/behaviour/harness.h"

static int error_alone;

static int error_of_writing(const char* format, pid_t id) {
  char path[64];
  snprintf(path, sizeof path, format, id);
  const int fd = open(path, O_WRONLY);
  if (fd < 0) skip("no security attributes");
  return write(fd, "", 0) < 0 ? errno : 0;
}

static void test(void) {
  CHECK_EQ(error_of_writing("/proc/thread-self/attr/fscreate", 0), error_alone);
  CHECK_EQ(error_of_writing("/proc/%d/attr/fscreate", gettid()), error_alone);
  CHECK_EQ(error_of_writing("/proc/self/attr/fscreate", 0), gettid() == getpid() ? error_alone : EACCES);
}

int main(void) {
  error_alone = error_of_writing("/proc/self/attr/fscreate", 0);
  on_new_and_main_thread(test);
}
