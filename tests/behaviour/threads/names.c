// A name is inherited, set by its thread or another, and seen the same way by every route.
#include "tests/behaviour/harness.h"

static sem_t named, renamed;
static pid_t id;

static void expect_file(const char* format, int number, const char* name) {
  char path[64];
  snprintf(path, sizeof path, format, number);
  const int fd = CHECK_OK(open(path, O_RDONLY));
  CHECK_READS(fd, name);
  close(fd);
}

static void expect_name(pthread_t thread, const char* expected) {
  char name[16];
  CHECK_0(pthread_getname_np(thread, name, sizeof name));
  CHECK_STR(name, expected);
}

static void worker(void) {
  expect_name(pthread_self(), "parent");
  CHECK_0(prctl(PR_SET_NAME, "a name that is too long"));
  id = gettid();
  sem_post(&named);
  sem_wait(&renamed);
  expect_name(pthread_self(), "given");
  expect_file("/proc/thread-self/comm", 0, "given\n");
}

int main(void) {
  sem_init(&named, 0, 0);
  sem_init(&renamed, 0, 0);
  CHECK_0(pthread_setname_np(pthread_self(), "parent"));
  const pthread_t thread = spawn(worker);
  sem_wait(&named);
  expect_name(thread, "a name that is ");
  expect_file("/proc/self/task/%d/comm", id, "a name that is \n");
  CHECK_0(pthread_setname_np(thread, "given"));
  expect_name(thread, "given");
  sem_post(&renamed);
  join(thread);
  expect_name(pthread_self(), "parent");
  CHECK_0(prctl(PR_SET_NAME, "process"));
  expect_file("/proc/%d/comm", getpid(), "process\n");
}
