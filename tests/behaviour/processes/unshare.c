// A thread that unshares its working directory or its descriptors has them to itself.
#include "tests/behaviour/harness.h"

static int ends[2];

static void own_directory(long index) {
  const char name[] = {'a' + index, 0};
  if (unshare(CLONE_FS)) skip("unshare is not allowed");
  CHECK_0(mkdir(name, 0700));
  CHECK_0(chdir(name));
  for (int i = 0; i < 10; i++, usleep(300)) CHECK_STR(basename(get_current_dir_name()), name);
}

static void own_descriptors(void) {
  CHECK_0(unshare(CLONE_FILES));
  int mine[2];
  unix_pair(mine);
  CHECK_EQ(dup2(mine[0], ends[0]), ends[0]);
  CHECK_READ_WAITS(ends[0], mine[1]);
  close(ends[1]);
}

static atomic_int step;
static int clash[2];

// Its new sockets get the numbers that the others then give to theirs.
static void same_numbers(void) {
  CHECK_0(close_range(ends[0], ends[0], CLOSE_RANGE_UNSHARE));
  CHECK_FAILS(fcntl(ends[0], F_GETFD), EBADF);
  step = 1;
  AWAIT(step == 2);
  for (int fd = -1; fd < clash[0];) fd = CHECK_OK(socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK, 0));
}

static void read_clash(void) { CHECK_READS(clash[0], "x"); }

static void keep_apart(void) {
  const pthread_t apart = spawn(same_numbers);
  AWAIT(step == 1);
  CHECK_READ_WAITS(ends[0], ends[1]);
  tcp_pair(clash);
  const pthread_t reader = spawn_blocked(read_clash);
  step = 2;
  join(apart);
  put(clash[1], "x");
  join(reader);
  CHECK_READ_WAITS(clash[0], clash[1]);
}

int main(void) {
  const char* start = get_current_dir_name();
  tcp_pair(ends);
  CHECK_READ_WAITS(ends[0], ends[1]);
  in_parallel(3, own_directory);
  CHECK_STR(get_current_dir_name(), start);
  join(spawn(own_descriptors));
  CHECK_READ_WAITS(ends[0], ends[1]);
  keep_apart();
}
