// Thread ids are steady, differ across threads and processes, and work in calls that take one.
#include "tests/behaviour/harness.h"

enum { kThreads = 20, kProcesses = 3 };
static pid_t* ids;
static int process;
static pthread_barrier_t* all_alive;

static void note_id(long index) {
  const pid_t id = ids[process * kThreads + index] = gettid();
  CHECK(id > 0 && id != getpid());
  pthread_barrier_wait(all_alive);
  CHECK_EQ(syscall(SYS_gettid), id);
  CHECK_0(tgkill(getpid(), ids[process * kThreads + (index + 1) % kThreads], 0));
  CHECK_OK(sched_getscheduler(id));
  CHECK_FAILS(tgkill(getppid(), id, 0), ESRCH);
  pthread_barrier_wait(all_alive);
}

static void run_threads(void) {
  in_parallel(kThreads, note_id);
  CHECK_EQ(gettid(), getpid());
  AWAIT(tgkill(getpid(), ids[process * kThreads], 0) == -1 && errno == ESRCH);
}

int main(void) {
  ids = shared_memory(sizeof *ids * kThreads * kProcesses);
  all_alive = shared_memory(sizeof *all_alive);
  pthread_barrierattr_t attributes;
  pthread_barrierattr_init(&attributes);
  pthread_barrierattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED);
  pthread_barrier_init(all_alive, &attributes, kThreads * kProcesses);
  pid_t children[kProcesses];
  start_runtime();
  for (process = 1; process < kProcesses; process++) children[process] = fork_child(run_threads);
  process = 0;
  run_threads();
  for (int i = 1; i < kProcesses; i++) CHECK_SUCCEEDS(children[i]);
  for (int i = 0; i < kThreads * kProcesses; i++)
    for (int j = 0; j < i; j++) CHECK_NE(ids[i], ids[j]);
}
