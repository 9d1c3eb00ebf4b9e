// MSG_PEEK waits and leaves the data in place; with MSG_WAITALL, TCP waits for all of it.
#include "tests/behaviour/harness.h"

int main(void) {
  int ends[2];
  char got[8] = "";
  tcp_pair(ends);
  put_later(ends[1]);
  CHECK_EQ(recv(ends[0], got, sizeof got, MSG_PEEK), 1);
  CHECK_EQ(recv(ends[0], got, sizeof got, MSG_PEEK), 1);
  CHECK_READS(ends[0], "x");

  put(ends[1], "ab");
  put_later(ends[1]);
  CHECK_EQ(recv(ends[0], got, 3, MSG_PEEK | MSG_WAITALL), 3);
  CHECK_STR(got, "abx");
  CHECK_READS(ends[0], "abx");
}
