// A signal sent to a thread shows on a signalfd to that thread alone.
#include <sys/signalfd.h>

#include "tests/behaviour/harness.h"

static int fd;

static void reader(long poll_first) {
  struct signalfd_siginfo info;
  if (poll_first) CHECK_EQ(poll_one(fd, POLLIN, -1), 1);
  CHECK_EQ(read(fd, &info, sizeof info), sizeof info);
  CHECK(info.ssi_signo == SIGUSR1 && info.ssi_code == SI_TKILL);
}

static void bystander(void) { CHECK_0(poll_one(fd, POLLIN, 5)); }

int main(void) {
  const sigset_t set = only(SIGUSR1);
  mask(SIG_BLOCK, SIGUSR1);
  fd = CHECK_OK(signalfd(-1, &set, 0));
  for (int poll_first = 0; poll_first < 2; poll_first++) {
    const pthread_t thread = spawn_with(reader, poll_first);
    await_blocked(thread);
    CHECK_0(pthread_kill(thread, SIGUSR1));
    join(thread);
    raise(SIGUSR1);
    join(spawn(bystander));
    reader(poll_first);
  }
}
