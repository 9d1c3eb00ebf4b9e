// An accept that is waiting when every thread gets a filter returns its client, with no other call made.
#include "tests/behaviour/harness.h"
#include "tests/behaviour/support/filter.h"

static int listener;

static void serve(void) { CHECK_READS(CHECK_OK(accept(listener, NULL, NULL)), "x\n"); }

int main(void) {
  listener = tcp_listener();
  const pthread_t server = spawn_blocked(serve);
  const int unused[] = {SYS_accept4, SYS_getsockopt, SYS_recvfrom, SYS_ioctl};
  for (int i = 0; i < COUNT(unused); i++)
    filter_call(unused[i], SECCOMP_RET_KILL_PROCESS, SECCOMP_FILTER_FLAG_TSYNC);
  put(tcp_client(listener), "x\n");
  join(server);
}
