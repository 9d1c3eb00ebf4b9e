// A write that is usually followed by another gets out whatever follows it instead.
#include <sys/file.h>
#include <sys/sendfile.h>

#include "tests/behaviour/support/habits.h"

static int ends[2];
static atomic_bool has_arrived;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;

static void receive_head(void) {
  expect_text(ends[1], "head");
  has_arrived = true;
}

static void receive_under_lock(void) {
  CHECK_0(pthread_mutex_lock(&mutex));
  receive_head();
  CHECK_0(pthread_mutex_unlock(&mutex));
}

static void compute(void) {
  while (!has_arrived) {
  }
}

static void take_lock(void) {
  CHECK_0(pthread_mutex_lock(&mutex));
  CHECK_0(pthread_mutex_unlock(&mutex));
}

// Opening a file to read is not worth a push, but this one blocks.
static void open_named_pipe(void) { CHECK_0(close(CHECK_OK(open("pipe", O_RDONLY)))); }

static void receive_and_open(void) {
  receive_head();
  CHECK_0(close(CHECK_OK(open("pipe", O_WRONLY))));
}

static void is_received_during(Action work, Action receiver) {
  has_arrived = false;
  practise_replies(ends);
  const pthread_t thread = spawn_blocked(receiver);
  put(ends[0], "head");
  work();
  join(thread);
}

static void send_nothing(void) { CHECK_0(write(ends[0], "", 0)); }
static void send_bad_buffer(void) { CHECK_FAILS(write(ends[0], forbidden_page(), 9), EFAULT); }
static void send_empty_file(void) { CHECK_0(sendfile(ends[0], CHECK_OK(memfd_create("", 0)), NULL, 9)); }
static void put_head(void) { put(ends[0], "head"); }

// The mark is inherited, so nothing is set on the connection itself.
static void ask_for_room_under_mark(void) {
  const int listener = tcp_listener();
  set_tcp_option(listener, TCP_NOTSENT_LOWAT, 1);
  const int client = tcp_client(listener);
  const int marked[2] = {CHECK_OK(accept(listener, NULL, NULL)), client};
  writes_vectors = true;
  set_tcp_option(marked[0], TCP_NODELAY, 1);
  for (int i = 0; i < 200; i++) {
    put_part(marked[0], "head");
    CHECK_EQ(poll_one(marked[0], POLLOUT, 0), 1);
    put_part(marked[0], "and its body");
    expect_text(marked[1], "headand its body");
  }
}

// Whoever gets the lock next must find the bytes sent.
static void unlock_by_closing(void) {
  const int file = CHECK_OK(open("lock", O_RDONLY | O_CREAT, 0600));
  CHECK_0(flock(file, LOCK_EX));
  practise_replies(ends);
  const unsigned before = tcp_info_of(ends[0]).tcpi_data_segs_out;
  put_head();
  CHECK_0(close(file));
  put(ends[0], "and its body");
  expect_text(ends[1], "headand its body");
  CHECK(tcp_info_of(ends[0]).tcpi_data_segs_out >= before + 2);
}

int main(void) {
  tcp_pair(ends);
  CHECK_0(mkfifo("pipe", 0600));
  is_received_during(compute, receive_head);
  is_received_during(take_lock, receive_under_lock);
  is_received_during(open_named_pipe, receive_and_open);

  const Action others[] = {do_nothing, settle, send_nothing, send_bad_buffer, send_empty_file};
  for (int i = 0; i < COUNT(others); i++) {
    practise_replies(ends);
    put_head();
    others[i]();
    CHECK_0(queued_bytes(ends[0], SIOCOUTQNSD));
    expect_text(ends[1], "head");
  }

  practise_replies(ends);
  join(spawn(put_head));
  CHECK_0(queued_bytes(ends[0], SIOCOUTQNSD));
  expect_text(ends[1], "head");
  unlock_by_closing();
  ask_for_room_under_mark();
}
