// Calls that take a thread id accept the one that gettid gives.
#include <linux/capability.h>
#include <sys/uio.h>

#include "tests/behaviour/harness.h"

static void own_descriptor(void) {
  int ends[2];
  unix_pair(ends);
  CHECK_0(fcntl(ends[0], F_SETOWN, gettid()));
  CHECK_0(fcntl(ends[0], F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, gettid()}));
  CHECK_0(fcntl(ends[0], F_SETFL, O_ASYNC));
  signals_seen = 0;
  put(ends[1], "x");
  AWAIT(signals_seen == 1);
}

static void test(void) {
  own_descriptor();
  struct __user_cap_header_struct header = {_LINUX_CAPABILITY_VERSION_3, gettid()};
  struct __user_cap_data_struct capabilities[2];
  CHECK_0(syscall(SYS_capget, &header, capabilities));
  CHECK_0(prlimit(gettid(), RLIMIT_NOFILE, NULL, &(struct rlimit){0}));

  char from = 'x', to = 0, path[64], target[64] = "";
  CHECK_EQ(process_vm_readv(gettid(), &(struct iovec){&to, 1}, 1, &(struct iovec){&from, 1}, 1, 0), 1);
  CHECK_EQ(to, 'x');
  snprintf(path, sizeof path, "/proc/self/task/%d/ns/net", gettid());
  CHECK_OK(readlink(path, target, sizeof target - 1));
  CHECK_0(strncmp(target, "net:", 4));
}

int main(void) {
  handle(SIGIO, record_signal, SA_RESTART);
  on_new_and_main_thread(test);
}
