// A thread is moved to a cgroup by its id, or by 0, and takes only the threads that it starts with it.
#include <sched.h>
#include <sys/mount.h>
#include <sys/stat.h>

#include "tests/behaviour/harness.h"

static char folder[32], list[48];
static atomic_int waiter_id;
static sem_t moved;

static bool is_inside(void) {
  char text[4096] = {0}, line[64];
  const int fd = CHECK_OK(open("/proc/thread-self/cgroup", O_RDONLY));
  CHECK_GE(read(fd, text, sizeof text - 1), 1);
  close(fd);
  snprintf(line, sizeof line, ":name=coshim-test:/%d\n", getpid());
  return strstr(text, line) != NULL;
}

static void move(pid_t id) {
  FILE* tasks = fopen(list, "w");
  CHECK(tasks);
  fprintf(tasks, "%d\n", id);
  CHECK_0(fclose(tasks));
}

static void expect_inside(void) { CHECK(is_inside()); }
static void expect_outside(void) { CHECK(!is_inside()); }

static void moves_itself(void) {
  move(0);
  on_new_and_main_thread(expect_inside);
}

static void is_moved(void) {
  waiter_id = gettid();
  CHECK_0(sem_wait(&moved));
  expect_inside();
}

int main(void) {
  // A hierarchy of its own, which has no controllers and goes with the process.
  snprintf(folder, sizeof folder, "groups/%d", getpid());
  snprintf(list, sizeof list, "%s/tasks", folder);
  CHECK_0(mkdir("groups", 0700));
  if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
      mount("none", "groups", "cgroup", 0, "none,name=coshim-test"))
    skip("may not mount a cgroup hierarchy");
  CHECK_0(mkdir(folder, 0700));
  CHECK_0(sem_init(&moved, 0, 0));
  join(spawn(moves_itself));
  const pthread_t waiter = spawn(is_moved);
  AWAIT(waiter_id != 0);
  move(waiter_id);
  CHECK_0(sem_post(&moved));
  join(waiter);
  on_new_and_main_thread(expect_outside);
  AWAIT(rmdir(folder) == 0);
  sleep_ms(100);  // The kernel keeps a hierarchy that is unmounted before its cgroups have been freed.
}
