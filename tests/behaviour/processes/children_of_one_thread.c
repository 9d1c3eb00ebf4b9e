// A child belongs to the thread that forked it, and gets its PR_SET_PDEATHSIG signal when that thread ends.
#include "tests/behaviour/harness.h"

static int ready[2];
static atomic_int child, may_end, finished;

static void await_parents_death(void) {
  CHECK_0(prctl(PR_SET_PDEATHSIG, SIGKILL));
  put(ready[1], "x");
  sleep(30);
}

static pid_t first_child(void) {
  char text[32] = "";
  CHECK_OK(read(CHECK_OK(open("/proc/thread-self/children", O_RDONLY)), text, sizeof text - 1));
  return atoi(text);
}

static void parent(void) {
  const pid_t forked = fork_child(await_parents_death);
  CHECK_READS(ready[0], "x");
  if (access("/proc/thread-self/children", R_OK) == 0) CHECK_EQ(first_child(), forked);
  child = forked;
  AWAIT(may_end);
}

static void leave(void) { _exit(0); }

// It needs no kernel thread once its child has gone.
static void fork_and_rest(void) {
  CHECK_SUCCEEDS(fork_child(leave));
  ++finished;
  block_forever();
}

int main(void) {
  CHECK_0(pipe(ready));
  const pthread_t thread = spawn(parent);
  AWAIT(child != 0);
  CHECK_FAILS(waitpid(child, NULL, WNOHANG | __WNOTHREAD), ECHILD);
  for (int i = 1; i <= 20; i++) {
    spawn(fork_and_rest);
    AWAIT(finished == i);
  }
  CHECK_0(waitpid(child, NULL, WNOHANG));
  may_end = true;
  join(thread);
  CHECK_DIES_OF(child, SIGKILL);
}
