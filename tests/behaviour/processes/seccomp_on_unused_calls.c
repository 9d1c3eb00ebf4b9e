// A filter kills for the calls that the program makes, and for no others.
#include "tests/behaviour/harness.h"
#include "tests/behaviour/support/filter.h"

static int closed[2], replaced[2];

static void read_closed(void) { CHECK_READS(closed[0], "x"); }

static void replace_socket(void) {
  int ends[2];
  CHECK_0(pipe(ends));
  CHECK_EQ(dup2(ends[0], replaced[0]), replaced[0]);
  put(ends[1], "y");
}

static void call_fcntl(void) { fcntl(0, F_GETFD); }

static void confined(void) {
  const int unused[] = {SYS_fcntl, SYS_fstat, SYS_prlimit64};
  for (int i = 0; i < COUNT(unused); i++) filter_call(unused[i], SECCOMP_RET_KILL_PROCESS, 0);
  CHECK_0(close(closed[0]));
  replace_socket();
  CHECK_DIES_OF(fork_child(call_fcntl), SIGSYS);
}

static void start_children(void) {
  filter_call(SYS_clone, SECCOMP_RET_KILL_PROCESS, 0);
  filter_call(SYS_prctl, SECCOMP_RET_KILL_PROCESS, 0);
  pid_t child = CHECK_OK(syscall(SYS_fork));
  if (child == 0) _exit(0);
  CHECK_SUCCEEDS(child);
  child = vfork();
  if (child == 0) _exit(0);
  CHECK_SUCCEEDS(child);
}

// The program's own calls get the filter's verdict, by whichever way the runtime makes them.
static void refused(void) {
  filter_call(SYS_timer_delete, SECCOMP_RET_ERRNO | EDOM, 0);
  filter_call(SYS_fcntl, SECCOMP_RET_ERRNO | EDOM, 0);
  filter_call(SYS_clone, SECCOMP_RET_ERRNO | EDOM, 0);
  CHECK_FAILS(syscall(SYS_timer_delete, 0), EDOM);
  CHECK_FAILS(fcntl(0, F_GETFD), EDOM);
  CHECK_FAILS(fork(), EDOM);
}

int main(void) {
  set_limit(RLIMIT_CORE, 0);
  tcp_pair(closed);
  tcp_pair(replaced);
  const pthread_t reader = spawn_blocked(read_closed);
  join(spawn(confined));
  put(closed[1], "x");
  join(reader);
  CHECK_READS(replaced[0], "y");
  join(spawn(start_children));
  join(spawn(refused));
}
