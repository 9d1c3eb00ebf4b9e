// Reads and writes wait on eventfd, timerfd and inotify descriptors.
#include <sys/eventfd.h>
#include <sys/inotify.h>
#include <sys/timerfd.h>

#include "tests/behaviour/harness.h"

static int counter;

static void add_two(void) { CHECK_0(eventfd_write(counter, 2)); }
static void create_file(void) { CHECK_OK(creat("new", 0600)); }

int main(void) {
  uint64_t value;
  counter = CHECK_OK(eventfd(0, 0));
  pthread_t thread = later(add_two);
  CHECK_0(eventfd_read(counter, &value));
  CHECK_EQ(value, 2);
  join(thread);

  CHECK_0(eventfd_write(counter, UINT64_MAX - 2));  // Leaves room for one, so it still polls as writable.
  thread = spawn_blocked(add_two);
  CHECK_0(eventfd_read(counter, &value));
  CHECK(value == UINT64_MAX - 2);
  join(thread);

  const int timer = CHECK_OK(timerfd_create(CLOCK_MONOTONIC, 0));
  const long start = now_ms();
  CHECK_0(timerfd_settime(timer, 0, &(struct itimerspec){.it_value = kShort}, NULL));
  CHECK_EQ(read(timer, &value, sizeof value), sizeof value);
  CHECK_GE(now_ms() - start, kShortMs);

  const int watcher = CHECK_OK(inotify_init());
  CHECK_OK(inotify_add_watch(watcher, ".", IN_CREATE));
  later(create_file);
  char event[256];
  CHECK_GE(read(watcher, event, sizeof event), sizeof(struct inotify_event));
  CHECK_STR(event + sizeof(struct inotify_event), "new");
}
