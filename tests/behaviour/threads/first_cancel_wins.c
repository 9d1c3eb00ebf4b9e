// Before glibc 2.41, a call that is blocked when its thread is cancelled never returns, whatever it has
// moved and whatever comes next.
#include <gnu/libc-version.h>

#include "tests/behaviour/harness.h"

static int ends[2];
static Action victim;
static long result = -2;
static bool hangs_up;

static void in_write(void) { result = write(ends[0], pattern(kBig), kBig); }
static void in_read_of_all(void) {
  put(ends[1], "x");
  result = recv(ends[0], (char[2]){0}, 2, MSG_WAITALL);
}
static void in_read(void) { result = read_byte(ends[0]); }
static void in_poll(void) { result = poll_one(ends[0], POLLIN, kForeverMs); }

static void cancel_victim(void) {
  narrow_tcp_pair(ends);

  const pthread_t thread = spawn_blocked(victim);
  CHECK_0(pthread_cancel(thread));
  if (hangs_up) CHECK_0(shutdown(ends[0], SHUT_RDWR));
  const bool was_cancelled = join(thread) == PTHREAD_CANCELED;
  CHECK_EQ(result, -2);
  CHECK(was_cancelled);
}

int main(void) {
  if (strverscmp(gnu_get_libc_version(), "2.41") >= 0) skip("a call that has a result returns it");

  const Action victims[] = {in_write, in_read_of_all, in_read, in_poll};

  for (int i = 0; i < COUNT(victims); i++) {
    victim = victims[i];
    hangs_up = i >= 2;
    CHECK_SUCCEEDS(fork_child(cancel_victim));
  }
}
