// A file that has a thread for its owner signals that thread, and says so.
#include "tests/behaviour/harness.h"

static int pipes[2][2];
static atomic_int ready;

static void own(long index) {
  const int fd = pipes[index][0], wanted = index ? SIGRTMIN : 0;
  const sigset_t set = only(index ? SIGRTMIN : SIGIO);
  struct f_owner_ex owner = {F_OWNER_TID, gettid()};
  siginfo_t info;
  CHECK_0(pthread_sigmask(SIG_BLOCK, &set, NULL));
  CHECK_0(fcntl(fd, F_SETOWN_EX, &owner));
  CHECK_0(fcntl(fd, F_SETSIG, wanted));
  CHECK_0(fcntl(fd, F_SETFL, O_ASYNC));
  CHECK_EQ(fcntl(fd, F_GETSIG), wanted);
  CHECK_0(fcntl(fd, F_GETOWN_EX, &owner));
  CHECK(owner.type == F_OWNER_TID && owner.pid == gettid());
  ++ready;
  CHECK_OK(sigwaitinfo(&set, &info));
  CHECK(index ? info.si_code == POLL_IN && info.si_fd == fd : info.si_code == SI_KERNEL);
  CHECK_0(fcntl(fd, F_SETOWN, getpid()));
  CHECK_EQ(fcntl(fd, F_GETSIG), wanted);
}

int main(void) {
  pthread_t owners[2];
  handle(SIGIO, record_signal, 0);
  for (int i = 0; i < 2; i++) {
    CHECK_0(pipe(pipes[i]));
    owners[i] = spawn_with(own, i);
  }
  AWAIT(ready == 2);
  for (int i = 0; i < 2; i++) put(pipes[i][1], "x");
  for (int i = 0; i < 2; i++) join(owners[i]);
  CHECK_0(signals_seen);
  put(pipes[0][1], "x");
  AWAIT(signals_seen == 1);
}
