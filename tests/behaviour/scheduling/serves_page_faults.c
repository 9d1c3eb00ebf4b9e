// One thread serves the page faults of others through userfaultfd, on one CPU.
#include <linux/userfaultfd.h>
#include <sched.h>
#include <sys/ioctl.h>

#include "tests/behaviour/harness.h"

enum { kPage = 4096, kThreads = 4, kEach = 5, kBytes = kThreads * kEach * kPage };
static int faults;
static volatile char* area;

static void serve(void) {
  static _Alignas(kPage) char page[kPage] = {7};
  for (struct uffd_msg message;;) {
    CHECK_EQ(poll_one(faults, POLLIN, -1), 1);
    if (read(faults, &message, sizeof message) != sizeof message) continue;
    ioctl(faults, UFFDIO_COPY,
          &(struct uffdio_copy){
              .dst = message.arg.pagefault.address & -kPage, .src = (uintptr_t)page, .len = kPage});
  }
}

static void touch(long index) {
  for (int i = 0; i < kEach; i++) CHECK_EQ(area[(index * kEach + i) * kPage], 7);
}

int main(void) {
  cpu_set_t one = {0};
  CPU_SET(sched_getcpu(), &one);
  CHECK_0(sched_setaffinity(0, sizeof one, &one));
  faults = syscall(SYS_userfaultfd, O_NONBLOCK | UFFD_USER_MODE_ONLY);
  if (faults < 0) skip("no userfaultfd");
  area = (char*)CHECK_OK(mmap(NULL, kBytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  CHECK_0(ioctl(faults, UFFDIO_API, &(struct uffdio_api){.api = UFFD_API}));
  CHECK_0(ioctl(
      faults, UFFDIO_REGISTER,
      &(struct uffdio_register){.range = {(uintptr_t)area, kBytes}, .mode = UFFDIO_REGISTER_MODE_MISSING}));
  spawn_blocked(serve);
  in_parallel(kThreads, touch);
}
