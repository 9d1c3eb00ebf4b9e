// A performance counter reports its samples to one poll only, and that must be the program's.
#include <linux/perf_event.h>
#include <sys/ioctl.h>

#include "tests/behaviour/harness.h"

static atomic_int counter;

static void waiter(void) {
  AWAIT(counter != 0);
  CHECK_EQ(poll_one(counter, POLLIN, 10000), 1);
}

int main(void) {
  const pthread_t thread = spawn(waiter);
  struct perf_event_attr faults = {.type = PERF_TYPE_SOFTWARE,
                                   .size = sizeof faults,
                                   .config = PERF_COUNT_SW_PAGE_FAULTS,
                                   .sample_period = 1,
                                   .sample_type = PERF_SAMPLE_IP,
                                   .disabled = 1,
                                   .exclude_kernel = 1,
                                   .wakeup_events = 1};
  const int fd = syscall(SYS_perf_event_open, &faults, 0, -1, -1, 0);
  if (fd < 0) skip("no performance counters");
  CHECK_OK(mmap(NULL, 9 * 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0));
  volatile char* untouched = shared_memory(4096);
  counter = fd;
  sleep_ms(kShortMs);
  CHECK_0(ioctl(fd, PERF_EVENT_IOC_ENABLE, 0));
  *untouched = 1;
  CHECK_0(ioctl(fd, PERF_EVENT_IOC_DISABLE, 0));
  join(thread);
}
