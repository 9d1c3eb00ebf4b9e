// A vfork child shares memory, but what it does to descriptors and signals is its own affair.
#include "tests/behaviour/harness.h"

static int ends[2];
static volatile int shared_value;

static void reader(void) { CHECK_READS(ends[0], "still here"); }

static pid_t run_child(bool execute) {
  const pid_t child = vfork();
  if (child) return child;
  shared_value = getpid() == gettid() ? getpid() : -1;
  fcntl(dup2(STDIN_FILENO, ends[0]), F_SETFL, O_NONBLOCK);
  close(ends[1]);
  signal(SIGUSR1, SIG_IGN);
  mask(SIG_BLOCK, SIGUSR1);
  usleep(2000);
  if (execute) execl("/bin/true", "true", NULL);
  _exit(execute);
}

static void test(void) {
  for (int execute = 0; execute < 2; execute++) {
    const pthread_t thread = spawn_blocked(reader);
    const pid_t child = run_child(execute);
    CHECK_EQ(shared_value, child);
    CHECK_SUCCEEDS(child);
    put(ends[1], "still here");
    join(thread);
    signals_seen = 0;
    raise(SIGUSR1);
    CHECK_EQ(signals_seen, 1);
  }
}

int main(void) {
  tcp_pair(ends);
  handle(SIGUSR1, record_signal, 0);
  on_new_and_main_thread(test);
}
