// The classic server, whose first accept comes before its first thread. Its clients are another process.
#include "tests/behaviour/harness.h"

enum { kClients = 200 };
static int listener;

static void echo(long fd) {
  char data[64];
  for (long size; (size = CHECK_OK(read(fd, data, sizeof data)));) CHECK_EQ(write(fd, data, size), size);
  close(fd);
}

static void clients(void) {
  int fds[kClients];
  for (int i = 0; i < kClients; i++) fds[i] = tcp_client(listener);
  for (int round = 0; round < 5; round++) {
    for (int i = 0; i < kClients; i++) CHECK_EQ(write(fds[i], &(int){i * 10 + round}, 4), 4);
    for (int i = 0, got; i < kClients; i++) {
      CHECK_EQ(read(fds[i], &got, 4), 4);
      CHECK_EQ(got, i * 10 + round);
    }
  }
}

int main(void) {
  listener = tcp_listener();
  const pid_t child = fork_child(clients);
  pthread_t threads[kClients];
  for (int i = 0; i < kClients; i++) threads[i] = spawn_with(echo, CHECK_OK(accept(listener, NULL, NULL)));
  for (int i = 0; i < kClients; i++) join(threads[i]);
  CHECK_SUCCEEDS(child);
}
