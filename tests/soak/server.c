// server.c: a thread-per-connection echo server that checks what it is sent.
#include "tests/soak/soak.h"

struct sockaddr_in server_address;
atomic_int open_connections;

// Reads what has arrived a byte at a time.
static long receive_bytewise(int fd, char* bytes, long room, unsigned* seed) {
  long count = TEMP_FAILURE_RETRY(read(fd, bytes, 1));
  while (count > 0 && count < room && recv(fd, bytes + count, 1, MSG_DONTWAIT) == 1) {
    ++count;
    if (below(seed, 16) == 0) interlude(fd, seed);
  }
  return count;
}

static bool echo(int fd, const struct Request* request) {
  char chunk[16384];
  unsigned seed = request->key;
  for (uint32_t done = 0; done < request->size;) {
    const long size = (request->is_chatty ? receive_bytewise : receive_some)(fd, chunk, sizeof chunk, &seed);
    if (size <= 0) return false;
    check_stream(request->key, done, chunk, size);
    done += size;
    CHECK_LE(done, request->size);
    if (!(request->is_chatty ? send_in_pieces(fd, chunk, size, &seed) : send_all(fd, chunk, size)))
      return false;
  }
  return !request->awaits_close || TEMP_FAILURE_RETRY(read_byte(fd)) == 0;
}

static void serve(long fd) {
  struct Request request;
  for (size_t got = 0; got < sizeof request;)
    got +=
        CHECK_GE(TEMP_FAILURE_RETRY(recv(fd, (char*)&request + got, sizeof request - got, MSG_WAITALL)), 1);
  CHECK(send_all(fd, "+", 1));
  if (request.stall_ms) sleep_ms(request.stall_ms);
  if (!echo(fd, &request)) CHECK(request.may_reset);
  CHECK_0(close(fd));
  --open_connections;
}

static void accept_clients(long listener) {
  for (;;) {
    const int fd = CHECK_OK(TEMP_FAILURE_RETRY(accept(listener, NULL, NULL)));
    ++open_connections;
    CHECK_0(pthread_detach(spawn_with(serve, fd)));
  }
}

void start_server(void) {
  const int listener = tcp_listener();
  set_option(listener, SO_SNDBUF, 32 << 10);  // So that writers wait.
  CHECK_0(setsockopt(listener, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)));
  server_address = address_of(listener);
  spawn_with(accept_clients, listener);
}
