// A full Unix listener makes connect wait, and a full datagram receiver makes sendto wait.
#include <sys/un.h>

#include "tests/behaviour/harness.h"

static const struct sockaddr_un kStream = {AF_UNIX, "stream"}, kDatagram = {AF_UNIX, "datagram"};
enum { kClients = 4, kDatagrams = 1000 };

static void connector(void) {
  for (int i = 0; i < kClients; i++)
    CHECK_0(connect(socket(AF_UNIX, SOCK_STREAM, 0), (const struct sockaddr*)&kStream, sizeof kStream));
}

static void sender(void) {
  const int fd = socket(AF_UNIX, SOCK_DGRAM, 0);
  for (int i = 0; i < kDatagrams; i++)
    CHECK_EQ(sendto(fd, &i, sizeof i, 0, (const struct sockaddr*)&kDatagram, sizeof kDatagram), sizeof i);
}

int main(void) {
  const int listener = socket(AF_UNIX, SOCK_STREAM, 0), receiver = socket(AF_UNIX, SOCK_DGRAM, 0);
  CHECK_0(bind(listener, (const struct sockaddr*)&kStream, sizeof kStream));
  CHECK_0(bind(receiver, (const struct sockaddr*)&kDatagram, sizeof kDatagram));
  CHECK_0(listen(listener, 0));
  pthread_t thread = spawn_blocked(connector);
  for (int i = 0; i < kClients; i++) CHECK_OK(accept(listener, NULL, NULL));
  join(thread);
  thread = spawn_blocked(sender);
  for (int i = 0, got; i < kDatagrams; i++) {
    CHECK_EQ(read(receiver, &got, sizeof got), sizeof got);
    CHECK_EQ(got, i);
  }
  join(thread);
}
