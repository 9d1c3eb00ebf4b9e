// A crowd of threads waits in each of the common ways. The test that runs this counts kernel threads.
#include <sys/epoll.h>
#include <sys/eventfd.h>

#include "tests/behaviour/support/sendfile.h"

enum { kWays = 16, kCrowd = 32 };
static pthread_mutex_t held = PTHREAD_MUTEX_INITIALIZER, unheld = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static int quiet[2], full[2], tube[2], listener, set, counter, file;
static pthread_t sleepers[kCrowd];
static atomic_int begun;

static void wait_in(long index) {
  const int way = index / kCrowd;
  const sigset_t signals = only(SIGUSR1);
  ++begun;
  if (way == 0) nanosleep(&kForever, NULL);
  if (way == 1) read_byte(quiet[0]);
  if (way == 2) send(full[0], "x", 1, 0);
  if (way == 3) accept(listener, NULL, NULL);
  if (way == 4) poll_one(quiet[0], POLLIN, -1);
  if (way == 5) select(0, NULL, NULL, NULL, NULL);
  if (way == 6) epoll_wait(set, &(struct epoll_event){0}, 1, -1);
  if (way == 7) read_byte(tube[0]);
  if (way == 8) eventfd_read(counter, &(eventfd_t){0});
  if (way == 9) pthread_mutex_lock(&held);
  if (way == 10)
    for (pthread_mutex_lock(&unheld);;) pthread_cond_wait(&condition, &unheld);
  if (way == 11) pthread_join(sleepers[index % kCrowd], NULL);
  if (way == 12) sigwait(&signals, &(int){0});
  if (way == 13) pause();
  if (way == 14) fgetc(fdopen(quiet[0], "r"));
  if (way == 15) sendfile(full[0], file, &(off_t){0}, 1);
  CHECK_EQ(way, -1);
}

int main(void) {
  tcp_pair(quiet);
  unix_pair(full);
  CHECK_0(pipe(tube));
  listener = tcp_listener();
  set = epoll_create1(0);
  counter = eventfd(0, 0);
  put(file = open("data", O_RDWR | O_CREAT, 0600), "x");
  fill_for_sendfile(full[0], file);
  pthread_mutex_lock(&held);
  for (int i = 0; i < kCrowd; i++) sleepers[i] = spawn_with(wait_in, i);
  for (int i = kCrowd; i < kWays * kCrowd; i++) spawn_with(wait_in, i);
  AWAIT(begun == kWays * kCrowd);
  sleep_ms(kShortMs);
  _exit(0);
}
