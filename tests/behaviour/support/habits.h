// habits.h: teaches the shim to combine a socket's writes, or to read ahead on it, and shows that it does.
#pragma once

#include <linux/sockios.h>
#include <linux/tcp.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#include "tests/behaviour/harness.h"

static inline bool is_shimmed(void) { return getenv("EXPECT_COROUTINES"); }

static inline void set_tcp_option(int fd, int name, int value) {
  CHECK_0(setsockopt(fd, IPPROTO_TCP, name, &value, sizeof value));
}

static inline struct tcp_info tcp_info_of(int fd) {
  struct tcp_info info;
  CHECK_0(getsockopt(fd, IPPROTO_TCP, TCP_INFO, &info, &(socklen_t){sizeof info}));
  return info;
}

static inline int queued_bytes(int fd, int which) {
  int count;
  CHECK_0(ioctl(fd, which, &count));
  return count;
}

// Waits for exactly this text.
static inline void expect_text(int fd, const char* text) {
  char got[128] = "";
  CHECK_EQ(recv(fd, got, strlen(text), MSG_WAITALL), strlen(text));
  CHECK_STR(got, text);
}

static bool has_shared_memory;
static inline bool may_combine(void) {
  const char* loops = getenv("COSHIM_LOOPS");
  return is_shimmed() && loops && !strcmp(loops, "1") && !has_shared_memory;
}

// Repeats a step until it has said 12 times running that the habit shows. Where nothing is combined it need
// not.
#define PRACTISE(shows)                                                       \
  for (long run_ = 0, give_up_ = now_ms() + 15000; run_ < 12;) {              \
    run_ = (shows) || !may_combine() ? run_ + 1 : 0;                          \
    CHECK_COMPARE(now_ms(), <, give_up_, "the habit shows in time: " #shows); \
  }

// The shim holds a plain write in a buffer, and a vector behind a cork.
static bool writes_vectors;
static inline void put_part(int fd, const char* text) {
  const struct iovec part = {(char*)text, strlen(text)};
  writes_vectors ? (void)CHECK_EQ(writev(fd, &part, 1), part.iov_len) : put(fd, text);
}

static inline bool is_reply_one_segment(const int ends[2]) {
  const unsigned before = tcp_info_of(ends[1]).tcpi_data_segs_in;
  put_part(ends[0], "head");
  put_part(ends[0], "and its body");
  expect_text(ends[1], "headand its body");
  return tcp_info_of(ends[1]).tcpi_data_segs_in == before + 1;
}

// Afterwards the shim expects another write to follow put_part(ends[0], "head").
static inline void practise_replies(const int ends[2]) {
  set_tcp_option(ends[0], TCP_NODELAY, 1);
  PRACTISE(is_reply_one_segment(ends));
}

static inline void read_bytewise(int fd, const char* text) {
  for (char got; *text; text++) {
    CHECK_EQ(read(fd, &got, 1), 1);
    CHECK_EQ(got, *text);
  }
}

// A pair of which ends[0] has been read a byte at a time, and has "rest of it" left.
static inline void half_read_pair(int ends[2]) {
  tcp_pair(ends);
  set_tcp_option(ends[1], TCP_NODELAY, 1);
  put(ends[1], "a few bytes, rest of it");
  read_bytewise(ends[0], "a few bytes, ");
}

static inline void close_pair(const int ends[2]) {
  CHECK_0(close(ends[0]));
  CHECK_0(close(ends[1]));
}

// Returns the descriptor that has come through a Unix socket.
static inline int pass_through_socket(int fd) {
  int channel[2];
  unix_pair(channel);
  union {
    struct cmsghdr header;
    char space[CMSG_SPACE(sizeof fd)];
  } control = {.header = {CMSG_LEN(sizeof fd), SOL_SOCKET, SCM_RIGHTS}};
  memcpy(CMSG_DATA(&control.header), &fd, sizeof fd);
  struct iovec part = {&(char){0}, 1};
  struct msghdr message = {
      .msg_iov = &part, .msg_iovlen = 1, .msg_control = &control, .msg_controllen = sizeof control};
  CHECK_EQ(TEMP_FAILURE_RETRY(sendmsg(channel[0], &message, 0)), 1);
  CHECK_EQ(TEMP_FAILURE_RETRY(recvmsg(channel[1], &message, 0)), 1);
  memcpy(&fd, CMSG_DATA(&control.header), sizeof fd);
  close_pair(channel);
  return fd;
}
