// The calls that signal(7) lists as restartable fail with EINTR, unless the handler has SA_RESTART.
#include <sys/file.h>

#include "tests/behaviour/harness.h"

enum { kWays = 8 };
static int ends[2], tube[2], listener, holder, word;
static sem_t semaphore;

static long block(int way) {
  if (way == 0) return read_byte(ends[0]);
  if (way == 1) return send(ends[0], "x", 1, 0);
  if (way == 2) return read_byte(tube[0]);
  if (way == 3) return accept(listener, NULL, NULL);
  if (way == 4) return flock(open("lock", O_RDONLY), LOCK_EX);
  if (way == 5) return open("fifo", O_RDONLY);
  if (way == 6) return sem_wait(&semaphore);
  return futex(&word, FUTEX_WAIT_PRIVATE, 0, NULL);
}

static void release(long way) {
  AWAIT(signals_seen >= 3);
  if (way == 0) put(ends[1], "x");
  if (way == 1)
    while (recv(ends[1], (char[4096]){0}, 4096, MSG_DONTWAIT) > 0) {
    }
  if (way == 2) put(tube[1], "x");
  if (way == 3) tcp_client(listener);
  if (way == 4) close(holder);
  if (way == 5) CHECK_OK(open("fifo", O_RDWR));
  if (way == 6) sem_post(&semaphore);
  if (way == 7) AWAIT(futex(&word, FUTEX_WAKE_PRIVATE, 1, NULL) == 1);
}

static void test(void) {
  for (int way = 0; way < kWays; way++) {
    handle(SIGUSR1, record_signal, 0);
    PESTERED(CHECK_FAILS(block(way), EINTR));
    handle(SIGUSR1, record_signal, SA_RESTART);
    signals_seen = 0;
    const pthread_t releaser = spawn_with(release, way);
    PESTERED(CHECK_OK(block(way)));
    join(releaser);
  }
}

int main(void) {
  unix_pair(ends);
  fill_socket(ends[0]);
  CHECK_0(pipe(tube));
  listener = tcp_listener();
  CHECK_0(flock(holder = creat("lock", 0600), LOCK_EX));
  CHECK_0(mkfifo("fifo", 0600));
  sem_init(&semaphore, 0, 0);
  join(spawn(test));
}
