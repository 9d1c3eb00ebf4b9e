// A process that has read a socket a byte at a time leaves the right bytes behind, and the right end for the
// peer.
#include "tests/behaviour/support/habits.h"

static int listener;
static const char* text;
static Action ending;
static int client;

static void kill_self(void) { kill(getpid(), SIGKILL); }

static void echo_rest(void) {
  char command[64];
  snprintf(command, sizeof command, "head -c 4 <&%d >&%d", client, client);
  execl("/bin/bash", "bash", "-c", command, NULL);
}

static void read_and_end(void) {
  start_runtime();
  client = CHECK_OK(accept(listener, NULL, NULL));
  read_bytewise(client, text);
  ending();
}

static int outcome_of(const char* what_is_read, Action how_it_ends) {
  text = what_is_read;
  ending = how_it_ends;
  const pid_t child = fork_child(read_and_end);
  const int fd = tcp_client(listener);
  put(fd, "a few bytes, rest");
  status_of(child);
  return fd;
}

int main(void) {
  start_runtime();
  listener = tcp_listener();
  CHECK_0(read_byte(outcome_of("a few bytes, rest", kill_self)));
  CHECK_FAILS(read_byte(outcome_of("a few bytes, res", kill_self)), ECONNRESET);
  expect_text(outcome_of("a few bytes, ", echo_rest), "rest");
}
