// A poll of many descriptors waits in the kernel, and still sees a signal sent to its thread.
#include <sys/signalfd.h>

#include "tests/behaviour/harness.h"

static struct pollfd entries[200];

static void waiter(void) {
  CHECK_EQ(poll(entries, COUNT(entries), -1), 1);
  struct signalfd_siginfo info;
  CHECK_EQ(read(entries[0].fd, &info, sizeof info), sizeof info);
  CHECK_EQ(info.ssi_signo, SIGUSR1);
}

int main(void) {
  start_runtime();
  mask(SIG_BLOCK, SIGUSR1);
  const sigset_t set = only(SIGUSR1);
  for (int i = 0; i < COUNT(entries); i++) entries[i] = (struct pollfd){-1, POLLIN, 0};
  entries[0].fd = CHECK_OK(signalfd(-1, &set, 0));
  const pthread_t thread = spawn_blocked(waiter);
  CHECK_0(pthread_kill(thread, SIGUSR1));
  join(thread);
}
