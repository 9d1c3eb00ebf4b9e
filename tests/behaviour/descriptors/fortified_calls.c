// _FORTIFY_SOURCE turns these calls into __read_chk and its kin, which wait and still catch overflows.
#include "tests/behaviour/harness.h"

static volatile size_t one = 1, too_many = 100;
static int ends[2];

static void overflow(void) {
  char small[8];
  close(STDERR_FILENO);
  set_limit(RLIMIT_CORE, 0);
  CHECK_OK(read(ends[0], small, too_many));
}

int main(void) {
  char got[8];
  tcp_pair(ends);
  struct pollfd wanted[] = {{ends[0], POLLIN, 0}};
  for (int way = 0; way < 5; way++) {
    put_later(ends[1]);
    if (way == 0) CHECK_EQ(recv(ends[0], got, one, MSG_PEEK), 1);
    if (way == 1) CHECK_EQ(recvfrom(ends[0], got, one, MSG_PEEK, NULL, NULL), 1);
    if (way == 2) CHECK_EQ(poll(wanted, one, -1), 1);
    if (way == 3) CHECK_EQ(ppoll(wanted, one, NULL, NULL), 1);
    CHECK_EQ(read(ends[0], got, one), 1);
  }
  CHECK_DIES_OF(fork_child(overflow), SIGABRT);
}
