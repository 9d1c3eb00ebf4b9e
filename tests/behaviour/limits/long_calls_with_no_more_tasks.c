// With no more tasks to be had, a call that is partly done lets other threads run, and then finishes.
#include <sys/sem.h>
#include <sys/uio.h>
#include <termios.h>

#include "tests/behaviour/harness.h"

enum { kSize = 256 << 10, kTimeoutMs = 60 };
static int master, terminal, semaphores;
static atomic_int* word;
static sem_t go;

static void await_turn(void) {
  CHECK_0(sem_wait(&go));
  sleep_ms(kShortMs);
}

static void answer(void) {
  for (int i = 0; i < 2; i++) {
    await_turn();
    read_pattern(master, kSize);
  }
  await_turn();
  CHECK_0(semop(semaphores, &(struct sembuf){0, 1, 0}, 1));
  await_turn();
  *word = 1;
  CHECK_OK(futex(word, FUTEX_WAKE, 1, NULL));
  for (;;) sleep_ms(1);
}

int main(void) {
  struct termios modes;
  master = CHECK_OK(posix_openpt(O_RDWR | O_NOCTTY));
  CHECK_0(unlockpt(master));
  terminal = CHECK_OK(open(ptsname(master), O_RDWR | O_NOCTTY));
  CHECK_0(tcgetattr(terminal, &modes));
  cfmakeraw(&modes);
  CHECK_0(tcsetattr(terminal, TCSANOW, &modes));
  if (!geteuid() && setuid(65534)) skip("root has no limit on tasks");
  semaphores = CHECK_OK(semget(IPC_PRIVATE, 1, 0600));
  word = shared_memory(sizeof *word);
  char* bytes = pattern(kSize);
  spawn(answer);
  set_limit(RLIMIT_NPROC, 1);

  sem_post(&go);
  CHECK_EQ(write(terminal, bytes, kSize), kSize);
  sem_post(&go);
  CHECK_EQ(
      writev(terminal, (struct iovec[]){{bytes, 100000}, {bytes, 0}, {bytes + 100000, kSize - 100000}}, 3),
      kSize);
  sem_post(&go);
  CHECK_0(semtimedop(semaphores, &(struct sembuf){0, -1, 0}, 1, &kForever));
  CHECK_0(semctl(semaphores, 0, IPC_RMID));
  sem_post(&go);
  CHECK(futex(word, FUTEX_WAIT, 0, &kForever) == 0 || errno == EAGAIN);
  CHECK_LASTS(
      kTimeoutMs,
      CHECK_FAILS(futex(word, FUTEX_WAIT, 1, &(struct timespec){0, kTimeoutMs * 1000000L}), ETIMEDOUT));
}
