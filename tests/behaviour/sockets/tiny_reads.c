// After a socket has been read a byte at a time, every other way to look at it finds just what is left.
#include <sys/epoll.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

#include "tests/behaviour/support/habits.h"

static int ends[2];
static char got[32];
static const char kRest[] = "rest of it";
enum { kLeft = sizeof kRest - 1 };

static void expect_rest(long count) {
  CHECK_EQ(count, kLeft);
  CHECK_STR(got, kRest);
}

// Only the kernel's table of sockets shows what has been served and not consumed.
static void is_read_ahead(void) {
  FILE* table = fopen("/proc/net/tcp", "r");
  unsigned local = 0, remote = 0, unread = 0;
  const unsigned ports[] = {ntohs(address_of(ends[0]).sin_port), ntohs(address_of(ends[1]).sin_port)};
  for (char line[256]; (local != ports[0] || remote != ports[1]) && fgets(line, sizeof line, table);)
    sscanf(line, "%*d: %*x:%x %*x:%x %*x %*x:%x", &local, &remote, &unread);  // NOLINT(cert-err34-c)
  fclose(table);
  if (local == ports[0] && remote == ports[1]) CHECK_EQ(unread > kLeft, is_shimmed());
}

static void by_read(void) { CHECK_READS(ends[0], kRest); }
static void by_vector(void) { expect_rest(readv(ends[0], &(struct iovec){got, sizeof got}, 1)); }
static void by_new_call(void) { expect_rest(preadv2(ends[0], &(struct iovec){got, sizeof got}, 1, -1, 0)); }
static void by_count(void) { CHECK_EQ(queued_bytes(ends[0], FIONREAD), kLeft); }
static void by_other_thread(void) { join(spawn(by_read)); }
static void fork_reader(void) { CHECK_SUCCEEDS(fork_child(by_read)); }
// The main thread would stop being a coroutine if it forked.
static void by_child(void) { join(spawn(fork_reader)); }
static void by_duplicate(void) { CHECK_READS(CHECK_OK(dup(ends[0])), kRest); }
static void by_passing(void) { CHECK_READS(pass_through_socket(ends[0]), kRest); }

static void by_peek(void) {
  CHECK_EQ(recv(ends[0], got, 1, MSG_PEEK), 1);
  expect_rest(recv(ends[0], got, sizeof got, MSG_PEEK));
  by_read();
}

static void by_peek_offset(void) {
  if (setsockopt(ends[0], SOL_SOCKET, SO_PEEK_OFF, &(int){0}, sizeof(int)) != 0) return;
  read_bytewise(ends[0], "rest");
  CHECK_EQ(recv(ends[0], got, 3, MSG_PEEK), 3);
  CHECK_STR(got, " of");
}

static void by_pipe(void) {
  int pipe_ends[2];
  CHECK_0(pipe(pipe_ends));
  CHECK_EQ(splice(ends[0], NULL, pipe_ends[1], NULL, 99, 0), kLeft);
  CHECK_READS(pipe_ends[0], kRest);
}

static void by_sendfile(void) {
  int pipe_ends[2];
  CHECK_0(pipe(pipe_ends));
  CHECK_EQ(sendfile(pipe_ends[1], ends[0], NULL, 99), kLeft);
  CHECK_READS(pipe_ends[0], kRest);
}

static void by_readiness(void) {
  struct epoll_event event = {.events = EPOLLIN};
  const int set = CHECK_OK(epoll_create1(0));
  CHECK_EQ(poll_one(ends[0], POLLIN, 0), 1);
  CHECK_0(epoll_ctl(set, EPOLL_CTL_ADD, ends[0], &event));
  for (const char* rest = kRest; *rest; rest++) {
    CHECK_EQ(epoll_wait(set, &event, 1, 0), 1);
    CHECK_EQ(read_byte(ends[0]), 1);
  }
  CHECK_0(epoll_wait(set, &event, 1, 0));
  CHECK_0(poll_one(ends[0], POLLIN, 0));
  CHECK_READ_WAITS(ends[0], ends[1]);
}

static void with_later_bytes(void) {
  put(ends[1], ", and more");
  expect_text(ends[0], "rest of it, and more");
}

static void into_bad_buffer(void) {
  CHECK_FAILS(read(ends[0], forbidden_page(), 1), EFAULT);
  by_read();
}

static void closed_early(void) {
  CHECK_0(close(ends[0]));
  CHECK_FAILS(read_byte(ends[1]), ECONNRESET);
}

static void closed_at_end(void) {
  read_bytewise(ends[0], kRest);
  CHECK_0(close(ends[0]));
  CHECK_0(read_byte(ends[1]));
}

static void reset_by_peer(void) {
  set_abortive_close(ends[1]);
  CHECK_0(close(ends[1]));
  read_bytewise(ends[0], kRest);
  CHECK_FAILS(read_byte(ends[0]), ECONNRESET);
}

static void past_urgent_data(void) {
  CHECK_EQ(send(ends[1], "!", 1, MSG_OOB), 1);
  put(ends[1], "after");
  AWAIT(tcp_info_of(ends[1]).tcpi_unacked == 0);
  read_bytewise(ends[0], kRest);
  read_bytewise(ends[0], "af");
  CHECK_0(poll_one(ends[0], POLLPRI, 0));
  CHECK_READS(ends[0], "ter");
}

static atomic_long sum;

static void add_up(long unused) {
  (void)unused;
  for (unsigned char byte; CHECK_OK(read(ends[0], &byte, 1));) sum += byte + 1000;
}

static void write_pattern(void) {
  CHECK_EQ(write(ends[1], pattern(30000), 30000), 30000);
  CHECK_0(shutdown(ends[1], SHUT_WR));
}

static void by_two_threads(void) {
  read_bytewise(ends[0], kRest);
  const pthread_t writer = spawn(write_pattern);
  in_parallel(2, add_up);
  join(writer);
  for (int i = 0; i < 30000; i++) sum -= (unsigned char)pattern_at(i) + 1000;
  CHECK_0(sum);
}

int main(void) {
  const Action cases[] = {is_read_ahead,   by_read,      by_vector,     by_new_call,   by_count,
                          by_other_thread, by_child,     by_duplicate,  by_passing,    by_peek,
                          by_peek_offset,  by_pipe,      by_sendfile,   by_readiness,  with_later_bytes,
                          into_bad_buffer, closed_early, closed_at_end, reset_by_peer, past_urgent_data,
                          by_two_threads,  is_read_ahead};
  for (int i = 0; i < COUNT(cases); i++) {
    memset(got, 0, sizeof got);
    half_read_pair(ends);
    cases[i]();
  }
}
