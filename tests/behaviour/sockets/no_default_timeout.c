// Reads, writes and accepts outlast the one second after which some coroutine libraries give up.
#include "tests/behaviour/harness.h"

static int ends[2], listener;

static void reader(void) { CHECK_READS(ends[0], "late"); }
static void writer(void) { CHECK_EQ(write(ends[0], pattern(kBig), kBig), kBig); }
static void acceptor(void) { CHECK_OK(accept(listener, NULL, NULL)); }

int main(void) {
  narrow_tcp_pair(ends);
  listener = tcp_listener();
  const pthread_t threads[] = {spawn(reader), spawn(writer), spawn(acceptor)};
  sleep_ms(1100);
  put(ends[1], "late");
  read_pattern(ends[1], kBig);
  tcp_client(listener);
  for (int i = 0; i < COUNT(threads); i++) join(threads[i]);
}
