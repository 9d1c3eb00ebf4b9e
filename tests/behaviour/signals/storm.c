// Signals from another process land at every point of the runtime. Handlers make calls; nothing is lost.
#include "tests/behaviour/harness.h"

enum { kSignals = 2000, kThreads = 4 };
static int ends[kThreads / 2][2], wakeups[2];
static atomic_int handled;

HANDLER(note) {
  const int saved = errno;
  put(wakeups[1], "s");
  if (++handled % 100 == 0) sleep_ms(0);
  errno = saved;
}

static void bounce(long index) {
  const int fd = ends[index / 2][index % 2];
  mask(SIG_UNBLOCK, SIGRTMIN);
  for (int sent = 0, got;; sent++) {
    CHECK_EQ(write(fd, &sent, sizeof sent), sizeof sent);
    CHECK_EQ(read(fd, &got, sizeof got), sizeof got);
    CHECK_EQ(got, sent);
  }
}

static void storm(void) {
  for (int i = 0; i < kSignals; i++) {
    AWAIT(!sigqueue(getppid(), SIGRTMIN, (union sigval){i}));
    if (i % 20 == 0) usleep(50);
  }
}

int main(void) {
  CHECK_0(pipe(wakeups));
  handle(SIGRTMIN, note, SA_RESTART);
  mask(SIG_BLOCK, SIGRTMIN);
  for (int i = 0; i < kThreads / 2; i++) tcp_pair(ends[i]);
  for (int i = 0; i < kThreads; i++) spawn_with(bounce, i);
  const pid_t child = fork_child(storm);
  for (int i = 0; i < kSignals; i++) CHECK_EQ(read_byte(wakeups[0]), 1);
  CHECK_SUCCEEDS(child);
  CHECK_0(poll_one(wakeups[0], POLLIN, 5));
}
