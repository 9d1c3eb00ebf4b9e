// Calls that act on one kernel thread accept the id that gettid gives.
#include <linux/capability.h>
#include <linux/kcmp.h>
#include <linux/perf_event.h>

#include "tests/behaviour/harness.h"

static atomic_int id;

static void drop_capabilities(void) {
  struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, getpid()};
  struct __user_cap_data_struct capabilities[2] = {0};
  CHECK_FAILS(syscall(SYS_capset, &header, capabilities), EPERM);
  header.pid = gettid();
  CHECK_0(syscall(SYS_capset, &header, capabilities));
  capabilities[0].permitted = 1;
  CHECK_0(syscall(SYS_capget, &header, capabilities));
  CHECK_0(capabilities[0].permitted);
}

static void await_signal(void) {
  id = gettid();
  AWAIT(signals_seen == 1);
}

// The kernel may lack any of these, so the answers are compared.
static void print_outcome(const char* what, long result) { printf("%s: %d\n", what, result < 0 ? errno : 0); }

int main(void) {
  handle(SIGUSR1, record_signal, 0);
  join(spawn(drop_capabilities));
  const pthread_t thread = spawn(await_signal);
  AWAIT(id != 0);
  print_outcome("kcmp", syscall(SYS_kcmp, getpid(), id, KCMP_VM, 0, 0));
  print_outcome("move_pages", syscall(SYS_move_pages, id, 0, NULL, NULL, NULL, 0));
  print_outcome("process pidfd", syscall(SYS_pidfd_open, id, 0));
  const int pidfd = syscall(SYS_pidfd_open, id, O_EXCL);
  print_outcome("thread pidfd", pidfd);
  struct perf_event_attr counter = {.type = PERF_TYPE_SOFTWARE, .size = sizeof counter, .exclude_kernel = 1};
  print_outcome("counter", syscall(SYS_perf_event_open, &counter, id, -1, -1, 0));
  CHECK_0(pidfd < 0 ? pthread_kill(thread, SIGUSR1)
                    : syscall(SYS_pidfd_send_signal, pidfd, SIGUSR1, NULL, 0));
  join(thread);
  CHECK(pthread_equal(signal_thread, thread));
  if (pidfd >= 0) CHECK_EQ(poll_one(pidfd, POLLIN, kForeverMs), 1);
}
