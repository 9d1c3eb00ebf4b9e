// Readers of many connections get every byte and keep errno, amid signals and racing first cancels.
#include <netinet/tcp.h>
#include <sys/uio.h>

#include "tests/behaviour/harness.h"

enum { kReaders = 12, kEach = 5, kVictims = 6 };
static int ends[kReaders][kEach][2], idle[2];
static atomic_long sent[kReaders][kEach];
static atomic_bool stop;
static pthread_t readers[kReaders];
static unsigned seed;

HANDLER(on_signal) {
  const int saved = errno;
  if (number == SIGUSR2) poll(NULL, 0, 1);
  CHECK_FAILS(recv(idle[0], &(char){0}, 1, MSG_DONTWAIT), EAGAIN);
  errno = saved;
}

static void reader(long me) {
  unsigned r = seed * 131 + me;
  const int count = 1 + me % kEach;
  long got[kEach] = {0};
  struct pollfd fds[kEach];
  for (int i = 0; i < count; i++) fds[i] = (struct pollfd){ends[me][i][0], POLLIN, 0};
  for (int open = count; open;) {
    for (int i = 0; i < count; i++) fds[i].revents = -1;
    const bool polls = count > 1 || rand_r(&r) % 2;
    if (polls) {
      int ready = poll(fds, count, rand_r(&r) % 2 ? -1 : 1);
      if (ready < 0) {
        CHECK_EQ(errno, EINTR);
        continue;
      }
      for (int i = 0; i < count; i++) ready -= fds[i].revents != 0;
      CHECK_0(ready);
    }
    for (int i = 0; i < count; i++) {
      if (polls && !fds[i].revents) continue;
      char data[64];
      const int size = 1 + rand_r(&r) % 64;
      errno = EDOM;
      const long n = polls            ? recv(fds[i].fd, data, size, MSG_DONTWAIT)
                     : rand_r(&r) % 2 ? read(fds[i].fd, data, size)
                                      : readv(fds[i].fd, &(struct iovec){data, size}, 1);
      if (n < 0) {
        CHECK_EQ(errno, EINTR);
        CHECK(!polls);
        continue;
      }
      CHECK_EQ(errno, EDOM);
      for (long k = 0; k < n; k++) CHECK_EQ(data[k], pattern_at(got[i]++));
      if (n == 0) {
        CHECK_EQ(got[i], sent[me][i]);
        fds[i].fd = -1;
        open--;
      }
    }
  }
}

static void writer(long half) {
  unsigned r = seed * 17 + half;
  while (!stop) {
    const int me = rand_r(&r) % (kReaders / 2) * 2 + half, i = rand_r(&r) % (1 + me % kEach),
              size = 1 + rand_r(&r) % 20;
    char data[20];
    for (int k = 0; k < size; k++) data[k] = pattern_at(sent[me][i] + k);
    CHECK_EQ(write(ends[me][i][1], data, size), size);
    sent[me][i] += size;
    if (rand_r(&r) % 8 == 0) usleep(rand_r(&r) % 100);
  }
}

static void pest(void) {
  for (unsigned r = seed; !stop; usleep(rand_r(&r) % 200))
    pthread_kill(readers[rand_r(&r) % kReaders], rand_r(&r) % 8 ? SIGUSR1 : SIGUSR2);
}

static void victim(long kind) {
  const int zero = open("/dev/zero", O_RDONLY);
  int own[2];
  tcp_pair(own);
  if (kind == 5) pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, NULL);
  for (char c;;) {
    if (kind == 0 || kind == 5) read_byte(idle[0]);
    if (kind == 1) poll_one(idle[0], POLLIN, 1);
    if (kind == 2) recv(idle[0], &c, 1, MSG_DONTWAIT);
    if (kind == 3) read_byte(zero);
    if (kind == 4) put(own[0], "x"), read_byte(own[1]);
  }
}

static pthread_t victims[kVictims];

static void cancel(long i) {
  CHECK_0(pthread_cancel(victims[i]));
  CHECK(join(victims[i]) == PTHREAD_CANCELED);
}

static void one_round(void) {
  tcp_pair(idle);
  handle(SIGUSR1, on_signal, seed % 2 ? SA_RESTART : 0);
  handle(SIGUSR2, on_signal, SA_RESTART);
  for (int me = 0; me < kReaders; me++)
    for (int i = 0; i <= me % kEach; i++) {
      tcp_pair(ends[me][i]);
      setsockopt(ends[me][i][1], IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int));
    }
  for (int me = 0; me < kReaders; me++) readers[me] = spawn_with(reader, me);
  const pthread_t others[] = {spawn_with(writer, 0), spawn_with(writer, 1), spawn(pest)};
  sleep_ms(30);
  for (int i = 0; i < kVictims; i++) victims[i] = spawn_with(victim, i);
  usleep(seed * 7919 % 10000);
  in_parallel(kVictims, cancel);
  sleep_ms(10);
  stop = true;
  for (int i = 0; i < 3; i++) join(others[i]);
  for (int me = 0; me < kReaders; me++)
    for (int i = 0; i <= me % kEach; i++) close(ends[me][i][1]);
  for (int me = 0; me < kReaders; me++) join(readers[me]);
}

int main(void) {
  for (seed = 1; seed <= 6; seed++) CHECK_SUCCEEDS(fork_child(one_round));
}
