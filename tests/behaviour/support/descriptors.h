// descriptors.h: loopback sockets, and reads and writes that check their bytes.
#pragma once

#include <fcntl.h>
#include <netinet/in.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "tests/behaviour/support/threads.h"

static inline struct sockaddr_in address_of(int fd) {
  struct sockaddr_in address;
  CHECK_0(getsockname(fd, (struct sockaddr*)&address, &(socklen_t){sizeof address}));
  return address;
}

static inline int bound_socket(int type) {
  const int fd = CHECK_OK(socket(AF_INET, type, 0));
  const struct sockaddr_in any_port = {.sin_family = AF_INET, .sin_addr = {htonl(INADDR_LOOPBACK)}};
  CHECK_0(bind(fd, (const struct sockaddr*)&any_port, sizeof any_port));
  return fd;
}

static inline int tcp_listener(void) {
  const int fd = bound_socket(SOCK_STREAM);
  CHECK_0(listen(fd, 512));
  return fd;
}

static inline int connect_to(int fd, int target) {
  const struct sockaddr_in address = address_of(target);
  return connect(fd, (const struct sockaddr*)&address, sizeof address);
}

static inline int tcp_client(int listener) {
  const int fd = CHECK_OK(socket(AF_INET, SOCK_STREAM, 0));
  CHECK_0(connect_to(fd, listener));
  return fd;
}

// ends[0] is the accepted end. Threads must be running, or this accept looks like an iterative server's.
static inline void tcp_pair(int ends[2]) {
  static atomic_bool started;
  if (!atomic_exchange(&started, true)) start_runtime();
  const int listener = tcp_listener();
  ends[1] = tcp_client(listener);
  ends[0] = CHECK_OK(accept(listener, NULL, NULL));
  CHECK_0(close(listener));
}

static inline void unix_pair(int ends[2]) { CHECK_0(socketpair(AF_UNIX, SOCK_STREAM, 0, ends)); }

static inline void set_option(int fd, int name, int value) {
  CHECK_0(setsockopt(fd, SOL_SOCKET, name, &value, sizeof value));
}

// The kernel counts socket timeouts in ticks, so one may end early.
enum { kShortLessTickMs = kShortMs - 10 };
static inline void set_timeout(int fd, int name, long ms) {
  const struct timeval timeout = {ms / 1000, ms % 1000 * 1000};
  CHECK_0(setsockopt(fd, SOL_SOCKET, name, &timeout, sizeof timeout));
}

// Closing the socket will then send a reset.
static inline void set_abortive_close(int fd) {
  const struct linger none = {1, 0};
  CHECK_0(setsockopt(fd, SOL_SOCKET, SO_LINGER, &none, sizeof none));
}

static inline bool is_nonblocking(int fd) { return CHECK_OK(fcntl(fd, F_GETFL)) & O_NONBLOCK; }

static inline int poll_one(int fd, short events, int ms) {
  return poll(&(struct pollfd){fd, events, 0}, 1, ms);
}

static inline void put(int fd, const char* text) { CHECK_EQ(write(fd, text, strlen(text)), strlen(text)); }

static inline long read_byte(int fd) { return read(fd, &(char){0}, 1); }

// One read must return exactly this text. "" is the end of the file.
#define CHECK_READS(fd, text)                                \
  do {                                                       \
    char got_[128] = "";                                     \
    CHECK_EQ(read(fd, got_, sizeof got_ - 1), strlen(text)); \
    CHECK_STR(got_, text);                                   \
  } while (0)

static inline void settle_and_put(long fd) {
  settle();
  put(fd, "x");
}

// Writes "x" once the caller has most probably blocked.
static inline void put_later(int fd) { CHECK_0(pthread_detach(spawn_with(settle_and_put, fd))); }

// A read that must wait for its byte.
#define CHECK_READ_WAITS(from, to)                            \
  do {                                                        \
    const pthread_t writer_ = spawn_with(settle_and_put, to); \
    CHECK_READS(from, "x");                                   \
    join(writer_);                                            \
  } while (0)

static inline long fill_socket(int fd) {
  static const char zeros[4096];
  long total = 0;
  for (long n; (n = send(fd, zeros, sizeof zeros, MSG_DONTWAIT)) > 0;) total += n;
  CHECK_EQ(errno, EAGAIN);
  return total;
}

// More than the buffers of a pipe, a Unix socket or narrow_tcp_pair() hold.
enum { kBig = 1 << 20 };

static inline void narrow_tcp_pair(int ends[2]) {
  tcp_pair(ends);
  for (int i = 0; i < 2; i++) set_option(ends[i], SO_SNDBUF, 128 << 10);
  for (int i = 0; i < 2; i++) set_option(ends[i], SO_RCVBUF, 128 << 10);
}

static inline char pattern_at(long offset) { return (char)(offset ^ offset >> 8 ^ offset >> 16); }

static inline char* pattern(long size) {
  char* bytes = malloc(size);
  for (long i = 0; i < size; i++) bytes[i] = pattern_at(i);
  return bytes;
}

static inline void read_pattern(int fd, long size) {
  char chunk[16384];
  for (long done = 0; done < size;) {
    const long n = CHECK_GE(read(fd, chunk, size - done < COUNT(chunk) ? size - done : COUNT(chunk)), 1);
    for (long i = 0; i < n; i++) CHECK_EQ(chunk[i], pattern_at(done + i));
    done += n;
  }
}

static inline void read_big_later(long fd) {
  settle();
  read_pattern(fd, kBig);
}
