// A reply may share its segment with the FIN, but only where close would have sent one.
#include "tests/behaviour/support/habits.h"

static int listener, ends[2];

static void connect_pair(void) {
  ends[1] = tcp_client(listener);
  ends[0] = CHECK_OK(accept(listener, NULL, NULL));
}

static void say_bye(int fd) {
  put_part(fd, "b");
  put_part(fd, "ye");
}

static void expect_bye(int error) {
  expect_text(ends[1], "bye");
  error ? CHECK_FAILS(read_byte(ends[1]), error) : CHECK_0(read_byte(ends[1]));
}

static bool is_one_segment(void) {
  connect_pair();
  const unsigned before = tcp_info_of(ends[1]).tcpi_segs_in;
  say_bye(ends[0]);
  CHECK_0(close(ends[0]));
  expect_bye(0);
  const unsigned segments = tcp_info_of(ends[1]).tcpi_segs_in - before;
  CHECK_0(close(ends[1]));
  return segments == 1;
}

static void unread_input(void) {
  put(ends[1], "unread");
  CHECK_EQ(poll_one(ends[0], POLLIN, -1), 1);
  say_bye(ends[0]);
  CHECK_0(close(ends[0]));
  expect_bye(ECONNRESET);
}

static void abortive(void) {
  set_abortive_close(ends[0]);
  say_bye(ends[0]);
  CHECK_0(close(ends[0]));
  expect_bye(ECONNRESET);
}

static void other_descriptor_goes_on(int other) {
  say_bye(ends[0]);
  CHECK_0(close(ends[0]));
  expect_text(ends[1], "bye");
  say_bye(other);
  CHECK_0(close(other));
  expect_bye(0);
}

static void duplicated(void) { other_descriptor_goes_on(CHECK_OK(dup(ends[0]))); }
static void passed(void) { other_descriptor_goes_on(pass_through_socket(ends[0])); }

static void read_and_answer(void) { expect_text(ends[0], "x"); }

// A read in progress keeps the connection open.
static void under_reader(void) {
  const pthread_t reader = spawn_blocked(read_and_answer);
  say_bye(ends[0]);
  CHECK_0(close(ends[0]));
  expect_text(ends[1], "bye");
  CHECK_0(poll_one(ends[1], POLLIN, 0));
  put(ends[1], "x");
  join(reader);
}

static void half_closed(void) {
  say_bye(ends[0]);
  CHECK_0(shutdown(ends[0], SHUT_WR));
  expect_bye(0);
  CHECK_0(close(ends[0]));
}

static void lingers_like_its_listener(void) {
  set_abortive_close(listener);
  connect_pair();
  say_bye(ends[0]);
  CHECK_0(close(ends[0]));
  expect_bye(ECONNRESET);
}

int main(void) {
  const Action cases[] = {
      unread_input, abortive, duplicated, passed, under_reader, half_closed, lingers_like_its_listener};
  start_runtime();
  for (int i = 0; i < 2 * COUNT(cases); i++) {
    writes_vectors = i >= COUNT(cases);
    if (i % COUNT(cases) == 0) set_tcp_option(listener = tcp_listener(), TCP_NODELAY, 1);
    PRACTISE(is_one_segment());
    connect_pair();
    cases[i % COUNT(cases)]();
    CHECK_0(close(ends[1]));
  }
}
