// The new program has the caller's mask, pending and ignored signals, and no descriptor of the runtime's.
#include "tests/behaviour/harness.h"

static char* program;

static void spin(void) {
  static atomic_long turns;
  for (;;) ++turns;
}

static void execute(void) {
  int ends[2];
  CHECK_0(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends));
  CHECK_READ_WAITS(ends[0], ends[1]);
  const sigset_t set = only(SIGUSR1);
  pthread_sigmask(SIG_SETMASK, &set, NULL);
  raise(SIGUSR1);
  CHECK_OK(execl(program, program, "again", NULL));
}

static void after_exec(void) {
  CHECK_EQ(count_entries("/proc/self/fd"), 4);  // With the one that reads the folder.
  for (int number = 1; number < NSIG; number++) {
    struct sigaction action;
    if (sigaction(number, NULL, &action) || number == SIGKILL || number == SIGSTOP) continue;
    CHECK_EQ(is_blocked(number) ? number : 0, number == SIGUSR1 ? number : 0);
    CHECK_EQ(is_pending(number) ? number : 0, number == SIGUSR1 ? number : 0);
    CHECK_EQ(action.sa_handler == SIG_IGN ? number : 0, number == SIGTERM ? 0 : number);
  }
  start_runtime();
  puts("the new program ran");
}

int main(int count, char** arguments) {
  program = arguments[0];
  if (count > 1) return after_exec(), 0;
  closefrom(3);
  block_all_signals();
  spawn(spin);
  for (int number = 1; number < NSIG; number++) signal(number, SIG_IGN);
  handle(SIGTERM, record_signal, 0);
  join(spawn(execute));
  return 1;
}
