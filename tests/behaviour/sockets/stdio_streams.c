// stdio reaches the kernel without passing through any exported symbol.
#include "tests/behaviour/harness.h"

enum { kPairs = 32, kLines = 20 };
static int ends[kPairs][2];
static pthread_barrier_t everyone;

static void talk(long index) {
  const int fd = ends[index / 2][index % 2];
  FILE *in = fdopen(fd, "r"), *out = fdopen(dup(fd), "w");
  if (index % 2) {
    pthread_barrier_wait(&everyone);
    sleep_ms(kShortMs);
  }
  for (int i = 0; i < kLines; i++) {
    char line[32];
    CHECK_GE(fprintf(out, "%ld\n", index * 100 + i), 2);
    CHECK_0(fflush(out));
    CHECK(fgets(line, sizeof line, in));
    CHECK_EQ(atol(line), (index ^ 1) * 100 + i);
  }
  CHECK_0(fclose(in));
  CHECK_0(fclose(out));
}

int main(void) {
  pthread_barrier_init(&everyone, NULL, kPairs);
  for (int i = 0; i < kPairs; i++) tcp_pair(ends[i]);
  in_parallel(2 * kPairs, talk);
}
