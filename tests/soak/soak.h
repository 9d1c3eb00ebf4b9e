// soak.h: the protocol between the soak's clients and its server, which are threads of one process.
//
// A client sends a Request and then `size` bytes of the stream that `key` names. The server checks
// and echoes them, and the client checks them again. Signals may interrupt any call.
#pragma once

#include "tests/behaviour/support/habits.h"

struct Request {
  uint32_t key;
  uint32_t size;
  uint8_t stall_ms;   // The server waits this long before it reads.
  bool is_chatty;     // The server reads and writes in tiny pieces.
  bool may_reset;     // The client will leave without finishing.
  bool awaits_close;  // The client half-closes, and the server closes only after seeing that.
};

extern struct sockaddr_in server_address;
extern atomic_int open_connections;
// Calls take another way once a process has cancelled a thread, so that begins half way through.
extern long first_cancel_ms;
extern atomic_long signals_sent, signals_handled, bytes_checked;

void start_server(void);

// Runs one scenario, chosen and shaped by the seed.
void run_scenario(unsigned* seed, const char* _Atomic* name);

static inline unsigned below(unsigned* seed, unsigned bound) { return rand_r(seed) % bound; }

static inline char stream_byte(uint32_t key, uint32_t offset) { return (key + offset) * 2654435761U >> 24; }

static inline void check_stream(uint32_t key, uint32_t offset, const char* bytes, long size) {
  for (long i = 0; i < size; i++) CHECK_EQ(bytes[i], stream_byte(key, offset + i));
  bytes_checked += size;
}

// Returns false, with errno set, if the peer has gone.
static inline bool send_all(int fd, const void* bytes, long size) {
  for (long done = 0, sent; done < size; done += sent)
    if ((sent = TEMP_FAILURE_RETRY(write(fd, (const char*)bytes + done, size - done))) < 0) return false;
  return true;
}

// Now and then, does something before which bytes that are held back or read ahead must be dealt with.
void interlude(int fd, unsigned* seed);

// As send_all, in a few writes.
static inline bool send_in_pieces(int fd, const char* bytes, long size, unsigned* seed) {
  for (long done = 0, piece; done < size; done += piece) {
    piece = done == 0 || below(seed, 4) ? 1 + below(seed, size - done) / 2 : size - done;
    if (!send_all(fd, bytes + done, piece)) return false;
    interlude(fd, seed);
  }
  return true;
}

// One read, made in any of several ways.
static inline long receive_some(int fd, char* bytes, long size, unsigned* seed) {
  const unsigned way = below(seed, 8);
  if (way == 0) CHECK_EQ(TEMP_FAILURE_RETRY(poll_one(fd, POLLIN, -1)), 1);
  if (way == 1) return TEMP_FAILURE_RETRY(recv(fd, bytes, 1 + below(seed, size), 0));
  if (way == 2) return TEMP_FAILURE_RETRY(syscall(SYS_read, fd, bytes, size));
  return TEMP_FAILURE_RETRY(read(fd, bytes, size));
}
