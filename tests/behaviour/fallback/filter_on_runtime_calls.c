// A single-threaded process sandboxes itself with a list of its own calls, and none of the runtime's kills
// it.
#include <sys/epoll.h>

#include "tests/behaviour/harness.h"
#include "tests/behaviour/support/filter.h"

static int listener;

static int accept_client(void) {
  put(tcp_client(listener), "x\n");
  return CHECK_OK(accept(listener, NULL, NULL));
}

static int client;

static void wait_in_each_way(void) {
  const int set = CHECK_OK(epoll_create1(0));
  CHECK_0(epoll_ctl(set, EPOLL_CTL_ADD, client, &(struct epoll_event){.events = EPOLLIN}));
  allow_only((int[]){SYS_read, SYS_poll, SYS_epoll_wait, SYS_clock_nanosleep, SYS_exit_group, -1}, 0);
  CHECK_EQ(poll_one(client, POLLIN, 10000), 1);
  CHECK_EQ(epoll_wait(set, &(struct epoll_event){0}, 1, 10000), 1);
  CHECK_0(usleep(1));
  CHECK_READS(client, "x\n");
  _exit(0);
}

static void filter_in_child_of_server(void) {
  client = accept_client();
  CHECK_SUCCEEDS(fork_child(wait_in_each_way));
}

static void filter_in_server(void) {
  client = accept_client();
  wait_in_each_way();
}

static void accept_under_filter(void) {
  put(tcp_client(listener), "x\n");
  allow_only((int[]){SYS_accept, SYS_write, SYS_exit_group, -1}, 0);
  _exit(accept(listener, NULL, NULL) < 0);
}

// Statistics are due as it ends.
static void exit_under_filter(void) {
  allow_only((int[]){SYS_exit_group, -1}, 0);
  exit(0);
}

static void* nothing(void* argument) { return argument; }

static void start_thread_under_filter(void) {
  allow_only((int[]){SYS_mmap, SYS_munmap, SYS_mprotect, SYS_madvise, SYS_brk, SYS_getrandom, SYS_clone,
                     SYS_clone3, SYS_rseq, SYS_set_robust_list, SYS_futex, SYS_rt_sigaction,
                     SYS_rt_sigprocmask, SYS_exit, SYS_exit_group, -1},
             0);
  pthread_t thread;
  _exit(pthread_create(&thread, NULL, nothing, NULL) || pthread_join(thread, NULL));
}

int main(void) {
  listener = tcp_listener();
  CHECK_SUCCEEDS(fork_child(filter_in_child_of_server));
  CHECK_SUCCEEDS(fork_child(filter_in_server));
  CHECK_SUCCEEDS(fork_child(accept_under_filter));
  CHECK_SUCCEEDS(fork_child(start_thread_under_filter));
  CHECK_SUCCEEDS(fork_child(exit_under_filter));
  start_runtime();
}
