// A thread's files in /proc are read and written by any call, through duplicates too, and never go stale.
#include <sys/uio.h>

#include "tests/behaviour/harness.h"

static int open_own(const char* name, int flags) {
  char path[64];
  snprintf(path, sizeof path, "/proc/thread-self/%s", name);
  return CHECK_OK(open(path, flags));
}

static void expect_name(const char* expected) {
  char name[16];
  CHECK_0(prctl(PR_GET_NAME, name));
  CHECK_STR(name, expected);
}

static long ticks_in(int stat) {
  char text[512] = {0};
  CHECK_GE(pread(stat, text, sizeof text - 1, 0), 1);
  const char* field = strrchr(text, ')');
  for (int i = 2; i < 14; i++) field = strchr(field + 1, ' ');
  char* end;
  const long user = strtol(field, &end, 10);
  return user + strtol(end, NULL, 10);
}

static void rereads(void) {
  const int stat = open_own("stat", O_RDONLY), status = open_own("status", O_RDONLY);
  const long before = ticks_in(stat);
  for (const long end = clock_us(CLOCK_THREAD_CPUTIME_ID) + 50000; clock_us(CLOCK_THREAD_CPUTIME_ID) < end;) {
  }
  CHECK_GE(ticks_in(stat), before + 2);
  for (char name[] = "a"; name[0] < 'd'; name[0]++) {
    char text[8];
    CHECK_0(prctl(PR_SET_NAME, name));
    CHECK_0(lseek(status, 0, SEEK_SET));
    CHECK_EQ(readv(status, (struct iovec[]){{text, 3}, {text + 3, 3}}, 2), 6);
    CHECK_EQ(lseek(status, 0, SEEK_CUR), 6);
    CHECK_EQ(read(dup(status), text + 6, 1), 1);
    CHECK_EQ(lseek(status, 0, SEEK_CUR), 7);
    CHECK(!memcmp(text, "Name:\t", 6) && text[6] == name[0]);
  }
}

static int left_open;

static void renames(void) {
  const int name = left_open = open_own("comm", O_RDWR);
  CHECK_EQ(writev(name, &(struct iovec){"vector", 6}, 1), 6);
  expect_name("vector");
  put(fcntl(name, F_DUPFD, 0), "duplicate");
  expect_name("duplicate");
  CHECK_READS(name, "duplicate\n");
  CHECK_FAILS(write(open_own("comm", O_RDONLY), "x", 1), EBADF);
  put(CHECK_OK(open("/proc/self/comm", O_WRONLY)), "process");

  int ends[2];
  const int replaced = open_own("comm", O_RDWR);
  CHECK_0(pipe(ends));
  CHECK_OK(dup2(ends[1], replaced));
  put(replaced, "data");
  CHECK_READS(ends[0], "data");
}

int main(void) {
  on_new_and_main_thread(rereads);
  join(spawn(renames));
  expect_name("process");
  AWAIT(pread(left_open, &(char){0}, 1, 0) == -1 && errno == ESRCH);
}
