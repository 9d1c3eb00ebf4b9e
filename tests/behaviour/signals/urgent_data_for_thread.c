// SIGURG goes to the thread that owns the socket.
#include "tests/behaviour/harness.h"

static void own(void) {
  int ends[2];
  tcp_pair(ends);
  CHECK_0(fcntl(ends[0], F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, gettid()}));
  CHECK_EQ(send(ends[1], "!", 1, MSG_OOB), 1);
  AWAIT(signals_seen);
  CHECK(pthread_equal(signal_thread, pthread_self()));
}

int main(void) {
  handle(SIGURG, record_signal, SA_RESTART);
  join(spawn(own));
}
