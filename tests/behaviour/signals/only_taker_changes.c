// Among many threads, a signal for the process finds whichever one has it unblocked at the time.
#include "tests/behaviour/harness.h"

enum { kThreads = 300, kStride = 37 };
static sem_t turns[kThreads], done;

static void take_in_turn(long index) {
  CHECK_0(sem_wait(&turns[index]));
  const int number = index % 2 ? SIGUSR1 : SIGRTMIN, before = signals_seen;
  sigset_t all_but_one;
  sigfillset(&all_but_one);
  sigdelset(&all_but_one, number);
  CHECK_0(sem_post(&done));
  CHECK_FAILS(sigsuspend(&all_but_one), EINTR);
  CHECK_EQ(signals_seen, before + 1);
  CHECK_0(sem_post(&done));
  block_forever();
}

int main(void) {
  pthread_t threads[kThreads];
  handle(SIGUSR1, record_signal, 0);
  handle(SIGRTMIN, record_signal, 0);
  block_all_signals();
  for (int i = 0; i < kThreads; i++) threads[i] = spawn_with(take_in_turn, i);
  for (int i = 0; i < kThreads; i++) {
    const int index = i * kStride % kThreads;
    CHECK_0(sem_post(&turns[index]) || sem_wait(&done));
    CHECK_0(kill(getpid(), index % 2 ? SIGUSR1 : SIGRTMIN) || sem_wait(&done));
    CHECK(pthread_equal(signal_thread, threads[index]));
    CHECK(signal_info.si_code == SI_USER && signal_info.si_pid == getpid() && signal_info.si_uid == getuid());
  }
}
