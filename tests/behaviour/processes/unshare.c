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

int main(void) {
  const char* start = get_current_dir_name();
  tcp_pair(ends);
  CHECK_READ_WAITS(ends[0], ends[1]);
  in_parallel(3, own_directory);
  CHECK_STR(get_current_dir_name(), start);
  join(spawn(own_descriptors));
  CHECK_READ_WAITS(ends[0], ends[1]);
}
