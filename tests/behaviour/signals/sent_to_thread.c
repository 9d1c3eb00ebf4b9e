// A signal reaches the chosen thread, with its details, whatever that thread is doing.
#include <sys/file.h>

#include "tests/behaviour/harness.h"

static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER;
static atomic_bool stop;

static void occupy(long way) {
  while (!stop) {
    if (way == 1) pause();
    if (way == 2) pthread_mutex_lock(&held);
    if (way == 3) flock(open("lock", O_RDONLY), LOCK_EX);
  }
}

int main(void) {
  handle(SIGUSR1, record_signal, 0);
  pthread_mutex_lock(&held);
  CHECK_0(flock(creat("lock", 0600), LOCK_EX));
  pthread_t threads[4];
  for (int way = 0; way < 4; way++) threads[way] = spawn_with(occupy, way);
  settle();
  for (int i = 0; i < 8; i++) {
    const pthread_t thread = threads[i / 2];
    CHECK_0(i % 2 ? pthread_sigqueue(thread, SIGUSR1, (union sigval){i}) : pthread_kill(thread, SIGUSR1));
    AWAIT(signals_seen == i + 1);
    CHECK_EQ(signal_thread, thread);
    CHECK_EQ(signal_info.si_code, i % 2 ? SI_QUEUE : SI_TKILL);
    CHECK(signal_info.si_pid == getpid() && signal_info.si_uid == getuid());
    if (i % 2) CHECK_EQ(signal_info.si_value.sival_int, i);
  }
  CHECK_EQ(pthread_kill(threads[0], 1000), EINVAL);
}
