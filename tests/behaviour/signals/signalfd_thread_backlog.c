// A signalfd gives a thread's long queue in order, while more arrive, and fills the buffer that it is given.
#include <poll.h>
#include <sys/signalfd.h>
#include <sys/uio.h>

#include "tests/behaviour/harness.h"

enum { kBacklog = 3000 };
static pthread_t reader;
static int sent, next;

static void send_backlog(void) {
  for (int i = 0; i < kBacklog; i++) CHECK_0(pthread_sigqueue(reader, SIGRTMIN, (union sigval){sent++}));
}

static void check_order(const struct signalfd_siginfo* infos, int count) {
  for (int i = 0; i < count; i++) CHECK_EQ(infos[i].ssi_int, next++);
}

int main(void) {
  block_all_signals();
  start_runtime();
  reader = pthread_self();
  const sigset_t set = only(SIGRTMIN), other_set = only(SIGUSR1);
  const int fd = CHECK_OK(signalfd(-1, &set, 0)), other = CHECK_OK(signalfd(-1, &other_set, 0));
  send_backlog();
  CHECK_0(poll(&(struct pollfd){other, POLLIN, 0}, 1, kShortMs));

  struct signalfd_siginfo infos[5];
  CHECK_EQ(read(fd, infos, sizeof infos), sizeof infos);
  check_order(infos, COUNT(infos));
  const struct iovec parts[] = {{infos, 2 * sizeof *infos}, {infos + 2, 3 * sizeof *infos}};
  CHECK_EQ(readv(fd, parts, COUNT(parts)), sizeof infos);
  check_order(infos, COUNT(infos));

  const pthread_t sender = spawn(send_backlog);
  while (next < 2 * kBacklog) {
    CHECK_EQ(poll(&(struct pollfd){fd, POLLIN, 0}, 1, -1), 1);
    CHECK_EQ(read(fd, infos, sizeof *infos), sizeof *infos);
    check_order(infos, 1);
  }
  join(sender);
}
