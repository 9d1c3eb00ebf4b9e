// A process's first pthread_cancel ends a call that began long before it, and disturbs no other thread's.
#include "tests/behaviour/harness.h"

static int ends[2], bulk[2], timed[2], marked[2];
static Action victim;

static void in_read(void) { read_byte(ends[0]); }
static void in_poll(void) { poll_one(ends[0], POLLIN, kForeverMs); }

static void in_timed_read(void) {
  set_timeout(ends[0], SO_RCVTIMEO, kForeverMs);
  read_byte(ends[0]);
}

static void in_peek_for_all(void) { recv(ends[0], (char[2]){0}, 2, MSG_PEEK | MSG_WAITALL); }

static void in_write(void) {
  for (const char* data = pattern(kBig);;) CHECK_GE(write(ends[0], data, kBig), 1);
}

static void never_waiting(void) {
  for (;;) CHECK_FAILS(recv(ends[0], &(char){0}, 1, MSG_DONTWAIT), EAGAIN);
}

static void write_whole(void) { CHECK_EQ(write(bulk[0], pattern(kBig), kBig), kBig); }
static void read_with_timeout(void) { CHECK_READS(timed[0], "x"); }
static void read_past_mark(void) { CHECK_READS(marked[0], "xy"); }

static void cancel_victim(void) {
  narrow_tcp_pair(ends);
  narrow_tcp_pair(bulk);
  tcp_pair(timed);
  tcp_pair(marked);
  set_timeout(timed[0], SO_RCVTIMEO, kForeverMs);
  set_option(marked[0], SO_RCVLOWAT, 2);
  const pthread_t others[] = {spawn_blocked(write_whole), spawn_blocked(read_with_timeout),
                              spawn_blocked(read_past_mark)};
  const pthread_t thread = spawn_blocked(victim);
  CHECK_0(pthread_cancel(thread));
  CHECK(join(thread) == PTHREAD_CANCELED);
  read_pattern(bulk[1], kBig);
  put(timed[1], "x");
  put(marked[1], "xy");
  for (int i = 0; i < COUNT(others); i++) CHECK(join(others[i]) != PTHREAD_CANCELED);
}

static void cancel_self(void) {
  CHECK_0(pthread_cancel(pthread_self()));
  CHECK_FAILS(write(-1, "", 1), 0);
}

static void cancel_in_own_thread(void) { CHECK(join(spawn(cancel_self)) == PTHREAD_CANCELED); }

int main(void) {
  const Action victims[] = {in_read, in_poll, in_timed_read, in_peek_for_all, in_write, never_waiting};
  for (int i = 0; i < COUNT(victims); i++) {
    victim = victims[i];
    CHECK_SUCCEEDS(fork_child(cancel_victim));
  }
  cancel_in_own_thread();
}
