// A thread waits in a call that epoll cannot watch, and only another thread can release it.
#include <sys/file.h>
#include <sys/sem.h>

#include "tests/behaviour/harness.h"

static int holder, tube[2], semaphores;
static pid_t child;
static atomic_int* word;

static void read_tube(void) { CHECK_READS(tube[0], "x"); }

static void block(long way) {
  if (way == 0) CHECK_0(flock(open("lock", O_RDWR), LOCK_EX));
  if (way == 1) CHECK_0(fcntl(open("lock", O_RDWR), F_OFD_SETLKW, &(struct flock){.l_type = F_WRLCK}));
  if (way == 2) CHECK_SUCCEEDS(child);
  if (way == 3) CHECK_OK(open("fifo", O_RDONLY));
  if (way == 4)
    while (!*word) futex(word, FUTEX_WAIT, 0, NULL);
  if (way == 5) CHECK_0(semop(semaphores, &(struct sembuf){0, -1, 0}, 1));
}

static void release(int way) {
  if (way == 0) CHECK_0(flock(holder, LOCK_UN));
  if (way == 1) CHECK_0(fcntl(holder, F_OFD_SETLK, &(struct flock){.l_type = F_UNLCK}));
  if (way == 2) put(tube[1], "x");
  if (way == 3) CHECK_OK(open("fifo", O_WRONLY));
  if (way == 4) {
    *word = 1;
    futex(word, FUTEX_WAKE, 1, NULL);
  }
  if (way == 5) CHECK_0(semop(semaphores, &(struct sembuf){0, 1, 0}, 1));
}

int main(void) {
  CHECK_0(pipe(tube));
  child = fork_child(read_tube);
  holder = CHECK_OK(creat("lock", 0600));
  CHECK_0(flock(holder, LOCK_EX));
  CHECK_0(fcntl(holder, F_OFD_SETLK, &(struct flock){.l_type = F_WRLCK}));
  CHECK_0(mkfifo("fifo", 0600));
  word = shared_memory(sizeof *word);
  int ends[2];
  tcp_pair(ends);
  for (int way = 0; way < 6; way++) {
    if (way == 5) semaphores = CHECK_OK(semget(IPC_PRIVATE, 1, 0600));
    const pthread_t thread = spawn_with(block, way);
    CHECK_READ_WAITS(ends[0], ends[1]);
    CHECK_EQ(pthread_tryjoin_np(thread, NULL), EBUSY);
    release(way);
    join(thread);
  }
  CHECK_0(semctl(semaphores, 0, IPC_RMID));
}
