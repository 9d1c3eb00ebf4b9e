// Every kind of blocking call is a cancellation point, whether the request comes before or during it.
#include <sys/epoll.h>
#include <sys/uio.h>

#include "tests/behaviour/harness.h"

enum { kWays = 21 };
static int quiet[2], full[2], tube[2], listener, backlogged;
static pthread_mutex_t mutex = PTHREAD_ERRORCHECK_MUTEX_INITIALIZER_NP;
static pthread_cond_t condition = PTHREAD_COND_INITIALIZER;
static atomic_int cleaned;
static bool cancel_first;
static pid_t child;

static void clean_up(void* way) {
  CHECK_EQ(pthread_mutex_unlock(&mutex), (long)way == 13 ? 0 : EPERM);
  sleep_ms(1);
  ++cleaned;
}

static void block(long way) {
  char byte = 0;
  sem_t never;
  sem_init(&never, 0, 0);
  const sigset_t signals = only(SIGUSR1);
  if (way == 0) read_byte(quiet[0]);
  if (way == 1) recv(quiet[0], &byte, 1, MSG_WAITALL);
  if (way == 2) CHECK_OK(writev(full[0], &(struct iovec){&byte, 1}, 1));
  if (way == 3) send(full[0], &byte, 1, 0);
  if (way == 4) accept(listener, NULL, NULL);
  if (way == 5) connect_to(socket(AF_INET, SOCK_STREAM, 0), backlogged);
  if (way == 6) poll_one(quiet[0], POLLIN, -1);
  if (way == 7) select(0, NULL, NULL, NULL, NULL);
  if (way == 8) epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1);
  if (way == 9) sleep(1000);
  if (way == 10) clock_nanosleep(CLOCK_MONOTONIC, 0, &kForever, NULL);
  if (way == 11) read_byte(tube[0]);
  if (way == 12) sem_wait(&never);
  if (way == 13)
    for (pthread_mutex_lock(&mutex);;) pthread_cond_wait(&condition, &mutex);
  if (way == 14) pthread_join(spawn(block_forever), NULL);
  if (way == 15) sigwait(&signals, &(int){0});
  if (way == 16) sigsuspend(&signals);
  if (way == 17) pause();
  if (way == 18) waitpid(child, NULL, 0);
  if (way == 19) open("fifo", O_RDONLY);
  if (way == 20) ppoll(NULL, 0, NULL, &signals);
  CHECK_EQ(way, -1);
}

static void victim(long way) {
  pthread_cleanup_push(clean_up, (void*)way);
  if (cancel_first) pthread_cancel(pthread_self());
  block(way);
  pthread_cleanup_pop(0);
}

static void wait_for_byte(void) { close(tube[1]), read_byte(tube[0]); }

int main(void) {
  CHECK_0(pipe(tube));
  child = fork_child(wait_for_byte);
  tcp_pair(quiet);
  unix_pair(full);
  fill_socket(full[0]);
  CHECK_0(mkfifo("fifo", 0600));
  listener = tcp_listener();
  CHECK_0(listen(backlogged = bound_socket(SOCK_STREAM), 0));
  tcp_client(backlogged);
  CHECK_EQ(poll_one(backlogged, POLLIN, -1), 1);
  for (int round = 0; round < 2; round++) {
    pthread_t threads[kWays];
    cancel_first = round;
    for (int way = 0; way < kWays; way++) threads[way] = spawn_with(victim, way);
    sleep_ms(kShortMs);
    for (int way = 0; way < kWays && !cancel_first; way++) CHECK_0(pthread_cancel(threads[way]));
    for (int way = 0; way < kWays; way++) {
      const struct timespec deadline = in_ms(CLOCK_REALTIME, 10000);
      void* result = NULL;
      pthread_timedjoin_np(threads[way], &result, &deadline);
      if (result != PTHREAD_CANCELED) CHECK_EQ(way, -1);
    }
  }
  CHECK_EQ(cleaned, 2 * kWays);
  CHECK_READ_WAITS(quiet[0], quiet[1]);  // No cancelled waiter is left to swallow the event.
}
