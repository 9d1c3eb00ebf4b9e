// Writes that are combined still meet a full buffer, a cork, urgent data, other writers and a reset as on
// Linux.
#include <sys/sendfile.h>

#include "tests/behaviour/support/habits.h"

enum { kPiece = 100, kPieces = kBig / kPiece, kRecords = 4000 };
static int ends[2];

static void read_pieces(void) {
  settle();
  read_pattern(ends[1], kPiece * kPieces);
}

static void fills_buffer(int flags) {
  char* bytes = pattern(kBig);
  CHECK_0(fcntl(ends[0], F_SETFL, flags));
  const pthread_t reader = spawn(read_pieces);
  for (long done = 0; done < kPiece * kPieces;) {
    const struct iovec part = {bytes + done, kPiece - done % kPiece};
    const long count = done % 3 ? write(ends[0], part.iov_base, part.iov_len) : writev(ends[0], &part, 1);
    if (flags == 0) CHECK_EQ(count, kPiece);
    if (count < 0) CHECK(errno == EAGAIN && poll_one(ends[0], POLLOUT, -1) == 1);
    if (count > 0) done += count;
  }
  join(reader);
  CHECK_0(fcntl(ends[0], F_SETFL, 0));
  free(bytes);
}

static void blocks(void) { fills_buffer(0); }
static void does_not_block(void) { fills_buffer(O_NONBLOCK); }

// A cork holds for 200 ms.
static void expect_unsent(int count, long since) {
  const int unsent = queued_bytes(ends[0], SIOCOUTQNSD);
  if (now_ms() - since < 150) CHECK_EQ(unsent, count);
}

static void is_corked(void) {
  const long start = now_ms();
  put(ends[0], "head");
  set_tcp_option(ends[0], TCP_CORK, 1);
  put(ends[0], "head");
  settle();
  expect_unsent(4, start);
  int cork = 0;
  CHECK_0(getsockopt(ends[0], IPPROTO_TCP, TCP_CORK, &cork, &(socklen_t){sizeof cork}));
  CHECK_EQ(cork, 1);
  set_tcp_option(ends[0], TCP_CORK, 0);
  expect_text(ends[1], "headhead");
}

static void is_corked_by_duplicate(void) {
  const long start = now_ms();
  set_tcp_option(CHECK_OK(dup(ends[0])), TCP_CORK, 1);
  put(ends[0], "head");
  expect_unsent(4, start);
}

static void expect_no_cork(void) {
  int cork = 1;
  CHECK_0(getsockopt(ends[0], IPPROTO_TCP, TCP_CORK, &cork, &(socklen_t){sizeof cork}));
  CHECK_0(cork);
}

// Combining resumes once the child has gone.
static void fork_and_go_on(void) {
  practise_replies(ends);
  put(ends[0], "head");
  CHECK_SUCCEEDS(fork_child(expect_no_cork));
  expect_text(ends[1], "head");
  practise_replies(ends);
  put(ends[0], "head");
  expect_no_cork();
}

// The main thread would stop being a coroutine if it forked.
static void forks(void) { join(spawn(fork_and_go_on)); }

static void says_more(void) {
  const long start = now_ms();
  put(ends[0], "head");
  CHECK_EQ(send(ends[0], "more", 4, MSG_MORE), 4);
  expect_unsent(4, start);
}

static void sends_urgent_data(void) {
  char urgent;
  put(ends[0], "head");
  CHECK_EQ(send(ends[0], "!", 1, MSG_OOB), 1);
  CHECK_EQ(poll_one(ends[1], POLLPRI, -1), 1);
  CHECK_READS(ends[1], "head");
  CHECK_EQ(recv(ends[1], &urgent, 1, MSG_OOB), 1);
  CHECK_EQ(urgent, '!');
}

static void write_records(long writer) {
  for (int i = 0; i < kRecords; i++) CHECK_EQ(write(ends[0], (short[]){(short)writer, (short)i}, 4), 4);
}

static void has_two_writers(void) {
  in_parallel(2, write_records);
  short next[2] = {0, 0}, record[2];
  for (int i = 0; i < 2 * kRecords; i++) {
    CHECK_EQ(recv(ends[1], record, 4, MSG_WAITALL), 4);
    CHECK_EQ(record[1], next[CHECK_LE((unsigned short)record[0], 1)]++);
  }
}

static void is_reset(void) {
  set_abortive_close(ends[1]);
  CHECK_0(close(ends[1]));
  AWAIT(tcp_info_of(ends[0]).tcpi_state != 1);
  CHECK_FAILS(send(ends[0], "head", 4, MSG_NOSIGNAL), ECONNRESET);
  CHECK_FAILS(send(ends[0], "head", 4, MSG_NOSIGNAL), EPIPE);
}

static void is_closed_by_peer(void) {
  CHECK_0(close(ends[1]));
  AWAIT(tcp_info_of(ends[0]).tcpi_state != 1);
  put(ends[0], "head");
  CHECK_EQ(poll_one(ends[0], 0, -1), 1);
  CHECK_FAILS(send(ends[0], "and its body", 12, MSG_NOSIGNAL), EPIPE);
}

static void is_shut_down(void) {
  CHECK_0(shutdown(ends[0], SHUT_WR));
  CHECK_FAILS(send(ends[0], "head", 4, MSG_NOSIGNAL), EPIPE);
}

// A call that fails must not leave what came before it waiting.
static void has_bad_body(void) {
  const void* nowhere = forbidden_page();
  put(ends[0], "head");
  CHECK_FAILS(write(ends[0], nowhere, 12), EFAULT);
  CHECK_0(queued_bytes(ends[0], SIOCOUTQNSD));
  expect_text(ends[1], "head");
}

static void has_bad_file(void) {
  put(ends[0], "head");
  CHECK_FAILS(sendfile(ends[0], -1, NULL, 12), EBADF);
  CHECK_0(queued_bytes(ends[0], SIOCOUTQNSD));
  expect_text(ends[1], "head");
}

static void has_bodies_of_all_sizes(void) {
  char* bytes = pattern(kBig);
  for (int size = 8; size < 3000; size += size / 8) {
    practise_replies(ends);
    CHECK_EQ(write(ends[0], bytes, 4), 4);
    CHECK_EQ(write(ends[0], bytes + 4, size), size);
    read_pattern(ends[1], 4 + size);
  }
  free(bytes);
}

int main(void) {
  const Action cases[] = {blocks,
                          does_not_block,
                          is_corked,
                          is_corked_by_duplicate,
                          says_more,
                          forks,
                          sends_urgent_data,
                          has_two_writers,
                          is_reset,
                          is_closed_by_peer,
                          is_shut_down,
                          has_bad_body,
                          has_bad_file,
                          has_bodies_of_all_sizes};
  for (int i = 0; i < COUNT(cases); i++) {
    narrow_tcp_pair(ends);
    practise_replies(ends);
    join(spawn(cases[i]));  // The main thread would keep the kernel thread that it gets for a fork.
  }
}
