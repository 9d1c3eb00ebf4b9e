// With no signals of the program's own, no call is interrupted or cut short, however busy the neighbours.
#include <sys/random.h>
#include <sys/sem.h>

#include "tests/behaviour/harness.h"

static atomic_bool stop;

static void spin(void) {
  while (!stop) {
  }
}

static void compute_for_us(long us) {
  for (const long end = clock_us(CLOCK_MONOTONIC) + us; clock_us(CLOCK_MONOTONIC) < end;) {
  }
}

int main(void) {
  const pthread_t first = spawn(spin), second = spawn(spin);
  const int semaphores = CHECK_OK(semget(IPC_PRIVATE, 1, 0600)), zeros = open("/dev/zero", O_RDONLY);
  char* buffer = malloc(4 * kBig);
  for (int round = 0; round < 12; round++) {
    compute_for_us(round * 400);  // So that the calls begin at every point of a time slice.
    CHECK_EQ(getrandom(buffer, kBig / 4, 0), kBig / 4);
    CHECK_EQ(read(zeros, buffer, 4 * kBig), 4 * kBig);
    CHECK_FAILS(semtimedop(semaphores, &(struct sembuf){0, -1, 0}, 1, &(struct timespec){0, 1000000}),
                EAGAIN);
  }
  CHECK_0(semctl(semaphores, 0, IPC_RMID));
  stop = true;
  join(first);
  join(second);
}
