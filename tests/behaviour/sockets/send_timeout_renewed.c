// SO_SNDTIMEO starts again as sendfile, or a write to a Unix socket, makes progress.
#include <sys/sendfile.h>

#include "tests/behaviour/harness.h"

enum { kTimeoutMs = 500, kPauseMs = 10, kPiece = 64 << 10, kPieces = 64, kSize = kPieces * kPiece };

static void read_steadily(long fd) {
  char* piece = malloc(kPiece);
  for (int i = 0; i < kPieces; i++, sleep_ms(kPauseMs))
    CHECK_EQ(recv(fd, piece, kPiece, MSG_WAITALL), kPiece);
  free(piece);
}

static void transfer(long way) {
  int ends[2];
  (way == 0 ? narrow_tcp_pair : unix_pair)(ends);
  set_timeout(ends[0], SO_SNDTIMEO, kTimeoutMs);
  const int file = CHECK_OK(memfd_create("file", 0));
  CHECK_0(ftruncate(file, kSize));
  const char* zeros = (char*)CHECK_OK(mmap(NULL, kSize, PROT_READ, MAP_SHARED, file, 0));
  const pthread_t reader = spawn_with(read_steadily, ends[1]);
  CHECK_EQ(way < 2 ? sendfile(ends[0], file, NULL, kSize) : write(ends[0], zeros, kSize), kSize);
  join(reader);
}

int main(void) { in_parallel(3, transfer); }
