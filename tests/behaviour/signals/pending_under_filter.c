// Under a seccomp filter, a signal that a poll has left pending still merges, and a signalfd shows it.
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/signalfd.h>

#include "tests/behaviour/harness.h"

static void fork_and_wait(void) { CHECK_SUCCEEDS(fork_child(do_nothing)); }

static void test(int number, int writable) {
  handle(number, record_signal, 0);
  const sigset_t set = only(number);
  const int fd = CHECK_OK(signalfd(-1, &set, SFD_NONBLOCK));
  for (int sends = 1; sends <= 2; sends++) {
    for (int i = 0; i < sends; i++) {
      CHECK_0(kill(getpid(), number));
      CHECK_EQ(ppoll(&(struct pollfd){writable, POLLOUT, 0}, 1, NULL, &(sigset_t){0}), 1);
    }
    struct signalfd_siginfo infos[2];
    CHECK_EQ(read(fd, infos, sizeof infos), sizeof *infos);
    CHECK(!is_pending(number));
  }
}

int main(void) {
  block_all_signals();
  // Once another thread has forked, who gets SIGCHLD depends on its details.
  join(spawn(fork_and_wait));
  int ends[2];
  CHECK_0(pipe(ends));
  struct sock_filter allow = BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
  CHECK_0(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
  CHECK_0(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){1, &allow}));
  test(SIGCHLD, ends[1]);
  test(SIGUSR1, ends[1]);
  CHECK_0(signals_seen);
}
