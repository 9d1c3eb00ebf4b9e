// A socket's status flags read back as they were last set, by whatever call and through whatever descriptor.
#include "tests/behaviour/support/habits.h"

static int ends[2];

static void expect_flags(int flags) { CHECK_EQ(fcntl(ends[0], F_GETFL), O_RDWR | flags); }
static void set_nonblocking(int fd, int is_on) { CHECK_0(ioctl(fd, FIONBIO, &is_on)); }

static void in_turn(void) {
  for (int i = 0; i < 6; i++) {
    set_nonblocking(ends[0], i & 2);
    expect_flags(i & 2 ? O_NONBLOCK : 0);
    if (i & 2) CHECK_FAILS(read_byte(ends[0]), EAGAIN);
  }
  CHECK_FAILS(ioctl(ends[0], FIONBIO, forbidden_page()), EFAULT);
}

static void by_fcntl(void) {
  CHECK_0(fcntl(ends[0], F_SETFL, O_NONBLOCK));
  expect_flags(O_NONBLOCK);
  CHECK_0(fcntl(ends[0], F_SETFL, O_APPEND));
  expect_flags(O_APPEND);
}

static void with_signals(void) {
  CHECK_0(ioctl(ends[0], FIOASYNC, &(int){1}));
  expect_flags(O_ASYNC);
}

static void by_duplicate(void) {
  set_nonblocking(CHECK_OK(dup(ends[0])), 1);
  expect_flags(O_NONBLOCK);
  set_nonblocking(ends[0], 0);
  expect_flags(0);
}

static void set_in_child(void) { set_nonblocking(ends[0], 1); }

static void by_child(void) {
  CHECK_SUCCEEDS(fork_child(set_in_child));
  expect_flags(O_NONBLOCK);
}

// What fstat has shown of a file must not be taken for the pipe that gets its number.
static void number_is_reused(void) {
  int pipe_ends[2];
  const int file = CHECK_OK(memfd_create("", 0));
  CHECK_0(fstat(file, &(struct stat){0}));
  CHECK_0(close(file));
  CHECK_0(pipe(pipe_ends));
  CHECK_EQ(pipe_ends[0], file);
  CHECK_READ_WAITS(pipe_ends[0], pipe_ends[1]);
}

int main(void) {
  const Action cases[] = {in_turn, by_fcntl, with_signals, by_duplicate, by_child, number_is_reused};
  for (int i = 0; i < COUNT(cases); i++) {
    tcp_pair(ends);
    expect_flags(0);
    cases[i]();
  }
}
