// The resolver's query waits for a name server that is a thread of the same process.
#include <resolv.h>

#include "tests/behaviour/harness.h"

static int server;

static void answer(void) {
  unsigned char packet[512];
  struct sockaddr_in from;
  socklen_t length = sizeof from;
  const long size =
      CHECK_GE(recvfrom(server, packet, sizeof packet, 0, (struct sockaddr*)&from, &length), 12);
  packet[2] |= 0x84;  // An authoritative response, with no records.
  CHECK_EQ(sendto(server, packet, size, 0, (struct sockaddr*)&from, length), size);
}

int main(void) {
  server = bound_socket(SOCK_DGRAM);
  const pthread_t thread = later(answer);
  static struct __res_state state;
  CHECK_0(res_ninit(&state));
  state.nscount = 1;
  state.nsaddr_list[0] = address_of(server);
  state.options = RES_INIT | RES_DEFAULT;
  state.retrans = 20;
  unsigned char query[512], reply[512];
  const int size = res_nmkquery(&state, QUERY, "name.test", C_IN, T_A, NULL, 0, NULL, query, sizeof query);
  CHECK_EQ(res_nsend(&state, query, size, reply, sizeof reply), size);
  join(thread);
}
