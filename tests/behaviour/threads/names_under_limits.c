// Naming a thread takes one descriptor, no room in a file, and no call that a seccomp filter might forbid.
#include "tests/behaviour/support/filter.h"

static pthread_t thread;

static void rename_to(const char* wanted) {
  char name[16];
  CHECK_0(pthread_setname_np(thread, wanted));
  CHECK_0(pthread_getname_np(thread, name, sizeof name));
  CHECK_STR(name, wanted);
}

static void under_filter(void) {
  const int forbidden[] = {SYS_memfd_create, SYS_fstat, SYS_lseek, SYS_pread64};
  for (int i = 0; i < COUNT(forbidden); i++) filter_call(forbidden[i], SECCOMP_RET_KILL_PROCESS, 0);
  rename_to("filtered");
  char text[512] = {0};
  const int fd = CHECK_OK(open("/proc/thread-self/stat", O_RDONLY));
  CHECK_GE(read(fd, text, sizeof text - 1), 1);
  CHECK_EQ(atoi(text), gettid());
}

int main(void) {
  CHECK_0(prctl(PR_SET_NAME, "process"));
  thread = spawn(block_forever);
  struct rlimit usual;
  CHECK_0(getrlimit(RLIMIT_FSIZE, &usual));
  set_limit(RLIMIT_FSIZE, 0);
  rename_to("limited");
  set_limit(RLIMIT_FSIZE, usual.rlim_cur);
  join(spawn(under_filter));
  CHECK_READS(CHECK_OK(open("/proc/self/comm", O_RDONLY)), "process\n");
}
