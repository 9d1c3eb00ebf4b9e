// A signal that the main thread's own call makes the kernel send is handled before that call returns.
#include <mqueue.h>

#include "tests/behaviour/harness.h"

#define CHECK_SIGNALS(statement) \
  do {                           \
    signals_seen = 0;            \
    statement;                   \
    CHECK_EQ(signals_seen, 1);   \
  } while (0)

static void message_queue(void) {
  char name[32];
  snprintf(name, sizeof name, "/caused_by_own_call.%d", getpid());
  const mqd_t queue =
      mq_open(name, O_CREAT | O_RDWR, 0600, &(struct mq_attr){.mq_maxmsg = 1, .mq_msgsize = 1});
  if (queue < 0) return;
  CHECK_0(mq_unlink(name));
  for (int i = 0; i < 10; i++) {
    CHECK_0(mq_notify(queue, &(struct sigevent){.sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGIO}));
    CHECK_SIGNALS(CHECK_0(mq_send(queue, "x", 1, 0)));
    CHECK_EQ(mq_receive(queue, name, 1, NULL), 1);
  }
}

static void asynchronous_pipe(void) {
  int ends[2];
  CHECK_0(pipe(ends));
  CHECK_0(fcntl(ends[0], F_SETOWN, getpid()));
  CHECK_0(fcntl(ends[0], F_SETFL, O_ASYNC));
  for (int i = 0; i < 10; i++) CHECK_SIGNALS(put(ends[1], "x"));
}

static void lease(void) {
  CHECK_0(close(CHECK_OK(creat("leased", 0600))));
  if (fcntl(CHECK_OK(open("leased", O_RDONLY)), F_SETLEASE, F_RDLCK)) return;
  CHECK_SIGNALS(CHECK_FAILS(open("leased", O_WRONLY | O_NONBLOCK), EAGAIN));
}

int main(void) {
  handle(SIGIO, record_signal, 0);
  start_runtime();
  message_queue();
  asynchronous_pipe();
  lease();
}
