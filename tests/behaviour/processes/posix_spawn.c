// posix_spawn applies its file actions, reports a missing program, and may wait for another thread.
#include <spawn.h>

#include "tests/behaviour/harness.h"

static void feed_fifo(void) { put(CHECK_OK(open("fifo", O_WRONLY)), "through"); }

static void test(void) {
  int ends[2];
  tcp_pair(ends);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_adddup2(&actions, ends[1], STDOUT_FILENO);
  posix_spawn_file_actions_addclosefrom_np(&actions, 3);
  pid_t child;
  char* const arguments[] = {"head", "-c7", NULL};
  CHECK_EQ(posix_spawn(&child, "./missing", &actions, NULL, arguments, environ), ENOENT);

  posix_spawn_file_actions_addopen(&actions, STDIN_FILENO, "fifo", O_RDONLY, 0);
  const pthread_t feeder = later(feed_fifo);
  CHECK_0(posix_spawnp(&child, "head", &actions, NULL, arguments, environ));
  CHECK_READS(ends[0], "through");
  CHECK_SUCCEEDS(child);
  join(feeder);
  CHECK_READ_WAITS(ends[0], ends[1]);
  CHECK(!is_blocked(SIGUSR1));
  CHECK_0(unlink("fifo"));
  CHECK_0(mkfifo("fifo", 0600));
}

int main(void) {
  CHECK_0(mkfifo("fifo", 0600));
  on_new_and_main_thread(test);
}
