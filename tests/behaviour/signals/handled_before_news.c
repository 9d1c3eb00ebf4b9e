// Another process sends a signal and then makes a call return. The handler has run by then, if the caller is
// the main thread or the only one that admits the signal.
#include "tests/behaviour/harness.h"

enum { kRounds = 60 };
enum Way { kByPipe, kByTcp, kByClient, kByFutex, kWays };
static int requests[2], replies[2], connection[2], listener, client;
static atomic_int* word;

static void signal_and_tell(void) {
  CHECK_0(close(requests[1]));
  for (char way; read(requests[0], &way, 1) == 1;) {
    CHECK_0(kill(getppid(), SIGUSR1));
    if (way == kByPipe) put(replies[1], "x");
    if (way == kByTcp) put(connection[1], "x");
    if (way == kByClient) CHECK_0(close(tcp_client(listener)));
    if (way == kByFutex) {
      *word = 1;
      CHECK_OK(futex(word, FUTEX_WAKE, 1, NULL));
    }
  }
}

static void hear(char way) {
  if (way == kByPipe) CHECK_READS(replies[0], "x");
  if (way == kByTcp) CHECK_READS(connection[0], "x");
  if (way == kByClient) client = CHECK_OK(accept(listener, NULL, NULL));
  if (way == kByFutex) {
    // Only the kernel's answer counts: a look at the word is not a call.
    while (futex(word, FUTEX_WAIT, 0, NULL) == 0 || errno != EAGAIN) {
    }
    *word = 0;
  }
}

static void test(void) {
  mask(SIG_UNBLOCK, SIGUSR1);
  for (int i = 0; i < kWays * kRounds; i++) {
    const char way = (char)(i % kWays);
    signals_seen = 0;
    CHECK_EQ(write(requests[1], &way, 1), 1);
    hear(way);
    CHECK_EQ(signals_seen, 1);
    if (way == kByClient) CHECK_0(close(client));
  }
}

// The only taker changes, first by a mask and then by an exit.
static void test_with_successor(void) {
  test();
  mask(SIG_BLOCK, SIGUSR1);
  on_new_and_main_thread(test);
}

static void start_sender(void) { CHECK_SUCCEEDS(fork_child(signal_and_tell)); }

int main(void) {
  handle(SIGUSR1, record_signal, SA_RESTART);
  mask(SIG_BLOCK, SIGUSR1);
  word = shared_memory(sizeof *word);
  listener = tcp_listener();
  tcp_pair(connection);
  CHECK_0(pipe(requests) | pipe(replies));
  const pthread_t parent = spawn(start_sender);  // Forking would give the main thread a kernel thread.
  join(spawn(test_with_successor));
  test();
  CHECK_0(close(requests[1]));
  join(parent);
}
