// Calls that are waiting when every thread gets a filter end as usual, though it kills for their relatives.
#include <sys/uio.h>

#include "tests/behaviour/harness.h"
#include "tests/behaviour/support/filter.h"

static int connection[2], ends[2], narrow[2][2];
static char* bytes;

static void read_socket(void) { CHECK_READS(connection[0], "x"); }
static void read_pipe(void) { CHECK_READS(ends[0], "x"); }
static void write_big(void) { CHECK_EQ(write(narrow[0][0], bytes, kBig), kBig); }

static void write_big_vector(void) {
  const struct iovec parts[] = {{bytes, kBig - 1}, {bytes + kBig - 1, 1}};
  CHECK_EQ(writev(narrow[1][0], parts, COUNT(parts)), kBig);
}

static void select_socket(void) {
  fd_set set;
  FD_ZERO(&set);
  FD_SET(connection[1], &set);
  CHECK_EQ(syscall(SYS_select, connection[1] + 1, &set, NULL, NULL, NULL), 1);
}

int main(void) {
  bytes = pattern(kBig);
  tcp_pair(connection);
  CHECK_0(pipe(ends));
  for (int i = 0; i < 2; i++) narrow_tcp_pair(narrow[i]);
  const pthread_t threads[] = {spawn_blocked(read_socket), spawn_blocked(read_pipe), spawn_blocked(write_big),
                               spawn_blocked(write_big_vector), spawn_blocked(select_socket)};
  const int unused[] = {SYS_recvfrom, SYS_preadv2, SYS_sendto, SYS_sendmsg, SYS_pselect6, SYS_fstatfs};
  for (int i = 0; i < COUNT(unused); i++)
    filter_call(unused[i], SECCOMP_RET_KILL_PROCESS, SECCOMP_FILTER_FLAG_TSYNC);
  for (int i = 0; i < 2; i++) put(connection[i], "x");
  put(ends[1], "x");
  for (int i = 0; i < 2; i++) read_pattern(narrow[i][1], kBig);
  for (int i = 0; i < COUNT(threads); i++) join(threads[i]);
}
