// While one thread has the only busy connection, another client and the end of the stream are still noticed.
#include "tests/behaviour/harness.h"

enum { kRequests = 1000 };

static void echo(long fd) {
  char byte = 0;
  while (read((int)fd, &byte, 1) == 1) CHECK_EQ(write((int)fd, &byte, 1), 1);
}

static void ask(int fd, char byte) {
  char answer = 0;
  CHECK_EQ(write(fd, &byte, 1), 1);
  CHECK_EQ(read(fd, &answer, 1), 1);
  CHECK_EQ(answer, byte);
}

int main(void) {
  int busy[2];
  int other[2];
  tcp_pair(busy);
  tcp_pair(other);
  const pid_t client = CHECK_OK(fork());
  if (client == 0) {
    for (int i = 0; i < kRequests; i++, usleep(20)) ask(busy[0], (char)i);
    ask(other[0], 'x');
    ask(busy[0], 'y');
    _exit(shutdown(other[0], SHUT_WR));
  }
  const pthread_t threads[] = {spawn_with(echo, busy[1]), spawn_with(echo, other[1])};
  int status = 0;
  CHECK_EQ(waitpid(client, &status, 0), client);
  CHECK_0(status);
  CHECK_0(shutdown(busy[0], SHUT_WR));
  for (int i = 0; i < COUNT(threads); i++) join(threads[i]);
}
