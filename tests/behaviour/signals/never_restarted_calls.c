// These calls fail with EINTR after a handler even with SA_RESTART. A partial transfer returns its count.
#include <sys/epoll.h>

#include "tests/behaviour/harness.h"

static void test(void) {
  int ends[2];
  unix_pair(ends);
  const sigset_t other = only(SIGUSR2);
  PESTERED(CHECK_FAILS(poll_one(ends[0], POLLIN, -1), EINTR));
  PESTERED(CHECK_FAILS(select(0, NULL, NULL, NULL, NULL), EINTR));
  PESTERED(CHECK_FAILS(epoll_wait(epoll_create1(0), &(struct epoll_event){0}, 1, -1), EINTR));
  PESTERED(CHECK_FAILS(usleep(100000000), EINTR));
  PESTERED(CHECK_FAILS(pause(), EINTR));
  PESTERED(CHECK_FAILS(sigwaitinfo(&other, NULL), EINTR));
  PESTERED(CHECK_FAILS(futex(&(int){0}, FUTEX_WAIT_PRIVATE, 0, &kForever), EINTR));

  const char* data = pattern(kBig);
  char got[8];
  put(ends[1], "abc");
  PESTERED(CHECK_EQ(recv(ends[0], got, sizeof got, MSG_WAITALL), 3));
  PESTERED(CHECK_LE(CHECK_GE(write(ends[0], data, kBig), 1), kBig - 1));

  const int listener = tcp_listener();
  set_timeout(listener, SO_RCVTIMEO, kForeverMs);
  set_timeout(ends[0], SO_RCVTIMEO, kForeverMs);
  set_timeout(ends[0], SO_SNDTIMEO, kForeverMs);
  fill_socket(ends[0]);
  PESTERED(CHECK_FAILS(accept(listener, NULL, NULL), EINTR));
  PESTERED(CHECK_FAILS(read_byte(ends[0]), EINTR));
  PESTERED(CHECK_FAILS(write(ends[0], data, 1), EINTR));
}

int main(void) {
  handle(SIGUSR1, record_signal, SA_RESTART);
  on_new_and_main_thread(test);
}
