// Pairs of threads talk fast enough for loops to take epoll sets of their own, while a neighbour computes,
// blocks in the kernel and rests by turns. No byte or wake-up may be lost as sockets and loops change places.
#include <sys/sem.h>

#include "tests/behaviour/harness.h"

enum { kPairs = 24, kPhaseMs = 250 };

static int ends[kPairs][2][2];  // two connections for each pair
static atomic_bool stop;

static void echo(long pair) {
  struct pollfd both[] = {{ends[pair][0][1], POLLIN, 0}, {ends[pair][1][1], POLLIN, 0}};
  for (long value = 0; value >= 0;) {
    CHECK_EQ(poll(both, 2, kForeverMs), 1);
    const int fd = both[both[1].revents != 0].fd;
    CHECK_EQ(read(fd, &value, sizeof value), sizeof value);
    CHECK_EQ(write(fd, &value, sizeof value), sizeof value);
  }
}

static void ask(long pair) {
  for (long count = 0, answer = 0; answer >= 0; count++) {
    const long value = stop ? -1 : count;
    const int fd = ends[pair][count % 3 == 0][0];
    CHECK_EQ(write(fd, &value, sizeof value), sizeof value);
    CHECK_EQ(read(fd, &answer, sizeof answer), sizeof answer);
    CHECK_EQ(answer, value);
    if (count % 512 == pair) sleep_ms(1);
  }
}

static void talk(long index) { (index % 2 ? echo : ask)(index / 2); }

static void disturb(void) {
  const int semaphore = semget(IPC_PRIVATE, 1, 0600);
  sleep_ms(kPhaseMs);
  for (int i = 0; i < 3; i++)
    CHECK_FAILS(semtimedop(semaphore, &(struct sembuf){0, -1, 0}, 1, &kShort), EAGAIN);
  CHECK_0(semctl(semaphore, 0, IPC_RMID));
  for (const long end = now_ms() + kShortMs; now_ms() < end;) {
  }
  sleep_ms(kPhaseMs);
  stop = true;
}

int main(void) {
  const pthread_t neighbour = spawn(disturb);
  for (int i = 0; i < 2 * kPairs; i++) tcp_pair(ends[i / 2][i % 2]);
  in_parallel(2 * kPairs, talk);
  join(neighbour);
}
