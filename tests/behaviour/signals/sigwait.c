// The usual signal thread: all block, one waits, and no handler or default action runs.
#include "tests/behaviour/harness.h"

static atomic_int taken;

static void signal_thread_main(void) {
  sigset_t set = only(SIGTERM);
  siginfo_t info;
  CHECK_LASTS(kShortMs, CHECK_FAILS(sigtimedwait(&set, &info, &kShort), EAGAIN));
  sigaddset(&set, SIGHUP);
  sigaddset(&set, SIGCHLD);
  for (taken = -1;; taken = info.si_signo) {
    CHECK_OK(sigwaitinfo(&set, &info));
    if (info.si_signo == SIGCHLD) CHECK(info.si_code == CLD_EXITED && !info.si_status);
  }
}

int main(void) {
  handle(SIGHUP, record_signal, 0);
  block_all_signals();
  const pthread_t thread = spawn(signal_thread_main);
  AWAIT(taken == -1);
  await_blocked(thread);
  CHECK_0(kill(getpid(), SIGTERM));
  AWAIT(taken == SIGTERM);
  CHECK_0(pthread_kill(thread, SIGHUP));
  AWAIT(taken == SIGHUP);
  CHECK_SUCCEEDS(fork_child(do_nothing));
  AWAIT(taken == SIGCHLD);
  CHECK_0(signals_seen);

  const sigset_t set = only(SIGINT);
  raise(SIGINT);
  kill(getpid(), SIGINT);
  for (int i = 0; i < 2; i++) CHECK_EQ(sigtimedwait(&set, NULL, &(struct timespec){0, 0}), SIGINT);
  CHECK_FAILS(sigtimedwait(&set, NULL, &(struct timespec){0, 0}), EAGAIN);
}
