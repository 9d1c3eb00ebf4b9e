// A process made with clone, sharing memory or not, is a real process.
#include "tests/behaviour/harness.h"

static volatile int value;

static int child(void* status) {
  value = syscall(SYS_gettid);
  return (long)status;
}

static void test(void) {
  char* stack = malloc(256 << 10);
  for (int flags = 0; flags <= CLONE_VM; flags += CLONE_VM) {
    value = 0;
    const pid_t pid = CHECK_OK(clone(child, stack + (256 << 10), flags | SIGCHLD, (void*)5));
    CHECK_EQ(status_of(pid), W_EXITCODE(5, 0));
    CHECK_EQ(value, flags ? pid : 0);
  }
  const pid_t pid = CHECK_OK(syscall(SYS_fork));
  if (!pid) _exit(usleep(1000));
  CHECK_SUCCEEDS(pid);
}

int main(void) { on_new_and_main_thread(test); }
