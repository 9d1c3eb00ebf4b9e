// A process dies while one of its threads holds a shared robust mutex. Another process recovers it.
#include "tests/behaviour/harness.h"
#include "tests/behaviour/support/mutexes.h"

static pthread_mutex_t* mutex;
static int locked[2];
static pid_t owner;

static void hold(void) {
  CHECK_0(pthread_mutex_lock(mutex));
  put(locked[1], "x");
  block_forever();
}

static void own(void) { join(spawn(hold)); }

static void kill_owner(void) {
  settle();
  CHECK_0(kill(owner, SIGKILL));
}

static void survive(void) {
  const pid_t killer = fork_child(kill_owner);
  recover(mutex);
  CHECK_SUCCEEDS(killer);
}

int main(void) {
  CHECK_0(pipe(locked));
  mutex = shared_memory(sizeof *mutex);
  for (int round = 0; round < 4; round++) {
    init_mutex(mutex, kShared | kRobust | (round % 2 ? kInherit : 0));
    owner = fork_child(own);
    CHECK_READS(locked[0], "x");
    if (round < 2) survive();  // This process has had no threads yet.
    if (round >= 2) join(spawn(survive));
    CHECK_DIES_OF(owner, SIGKILL);
  }
}
