// SIGCHLD goes to the thread that started the child, though the main thread would take it too.
#include <spawn.h>

#include "tests/behaviour/harness.h"

// The child lives until now, since glibc blocks signals while it starts one.
static void expect_signal_from(pid_t child) {
  CHECK_0(kill(child, SIGKILL));
  AWAIT(signals_seen);
  CHECK(pthread_equal(signal_thread, pthread_self()));
  CHECK_EQ(signal_info.si_pid, child);
  CHECK_DIES_OF(child, SIGKILL);
  signals_seen = 0;
}

// A thread takes what is pending as it unblocks signals, which the main one does inside pthread_create.
static atomic_bool is_created;

static void test(void) {
  AWAIT(is_created);
  pid_t child = 0;
  CHECK_0(posix_spawnp(&child, "sleep", NULL, NULL, (char*[]){"sleep", "30", NULL}, environ));
  expect_signal_from(child);
  expect_signal_from(fork_child(block_forever));
}

int main(void) {
  handle(SIGCHLD, record_signal, SA_RESTART);
  const pthread_t thread = spawn(test);
  is_created = true;
  join(thread);
}
