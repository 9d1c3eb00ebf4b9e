// Threaded programs that are no servers. "workloads NAME" prints the cost of one operation as key=value
// pairs.
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdint.h>
#include <unistd.h>

#include "scripts/benchmarks/measure.h"

enum {
  kThreadsInTurn = 10000,
  kRallies = 100000,
  kWaiters = 100000,
  kMostKernelThreads = 1000,
  kTeam = 8,
  kStepsEach = 100000000,
  kSyncsEach = 100,
  kReadsPerSync = 256,
  kBlock = 4096,
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t changed = PTHREAD_COND_INITIALIZER;

static pthread_t start(void* (*body)(void*), long argument) {
  pthread_t thread;
  errno = pthread_create(&thread, NULL, body, (void*)argument);
  if (errno != 0) err(1, "pthread_create");
  return thread;
}

static void run_together(void* (*body)(void*), int count) {
  pthread_t threads[kTeam];
  for (int i = 0; i < count; ++i) threads[i] = start(body, i);
  for (int i = 0; i < count; ++i) pthread_join(threads[i], NULL);
}

static void* do_nothing(void* argument) { return argument; }

static void one_thread(void) { run_together(do_nothing, 1); }

static void create_join(void) {
  for (int i = 0; i < kThreadsInTurn; ++i) one_thread();
}

static void* play(void* side) {
  static long turn;
  pthread_mutex_lock(&lock);
  for (int i = 0; i < kRallies; ++i) {
    while (turn != (long)side) pthread_cond_wait(&changed, &lock);
    turn = !turn;
    pthread_cond_signal(&changed);
  }
  pthread_mutex_unlock(&lock);
  return NULL;
}

static void ping_pong(void) { run_together(play, 2); }

static pthread_barrier_t all_arrived;
static pthread_barrier_t measured;

static void* wait_twice(void* unused) {
  pthread_barrier_wait(&all_arrived);
  pthread_barrier_wait(&measured);
  return unused;
}

// Stops long before kernel threads could exhaust the machine.
static void waiters(void) {
  static pthread_t threads[kWaiters];
  const double kib_before = memory_kib(getpid());
  pthread_barrier_init(&all_arrived, NULL, kWaiters + 1);
  pthread_barrier_init(&measured, NULL, kWaiters + 1);
  for (int i = 0; i < kWaiters; ++i) {
    if (i % 500 == 0 && status_field(getpid(), "Threads:") > kMostKernelThreads) {
      errx(1, "the first %d threads are kernel threads, not coroutines", i);
    }
    threads[i] = start(wait_twice, 0);
  }
  pthread_barrier_wait(&all_arrived);
  printf("kib=%.2f threads=%ld ", (memory_kib(getpid()) - kib_before) / kWaiters,
         status_field(getpid(), "Threads:"));
  pthread_barrier_wait(&measured);
  for (int i = 0; i < kWaiters; ++i) pthread_join(threads[i], NULL);
}

static void* scramble(void* seed) {
  uint64_t x = (uint64_t)seed + 1;
  for (int i = 0; i < kStepsEach; ++i) x = (x ^ (x >> 7)) * 6364136223846793005U;
  return (void*)x;
}

static void compute(void) { run_together(scramble, kTeam); }

// Uses a nameless file in the working directory.
static void* read_and_sync(void* unused) {
  char name[] = "workload.XXXXXX";
  char block[kBlock] = {0};
  const int file = mkstemp(name);
  if (file < 0 || unlink(name) != 0) err(1, "%s", name);
  for (int i = 0; i < kSyncsEach; ++i) {
    if (write(file, block, kBlock) != kBlock || fsync(file) != 0) err(1, "write");
    for (int j = 0; j < kReadsPerSync; ++j) {
      if (pread(file, block, kBlock, j % (i + 1) * kBlock) != kBlock) err(1, "read");
    }
  }
  close(file);
  return unused;
}

static void files(void) { run_together(read_and_sync, kTeam); }

static const struct Workload {
  const char* name;
  void (*warm_up)(void);  // starts the runtime, whose cost first-thread reports
  void (*run)(void);
  int operations;
} kWorkloads[] = {
    {"first-thread", NULL, one_thread, 1},          {"create-join", one_thread, create_join, kThreadsInTurn},
    {"ping-pong", one_thread, ping_pong, kRallies}, {"waiters", one_thread, waiters, kWaiters},
    {"compute", one_thread, compute, kTeam},        {"files", one_thread, files, kTeam* kSyncsEach},
};

int main(int argc, char** argv) {
  for (size_t i = 0; argc == 2 && i < sizeof kWorkloads / sizeof *kWorkloads; ++i) {
    const struct Workload* workload = &kWorkloads[i];
    if (strcmp(argv[1], workload->name) != 0) continue;
    if (workload->warm_up != NULL) workload->warm_up();
    const double cpu_start = microseconds_on(CLOCK_PROCESS_CPUTIME_ID);
    const double wall_start = microseconds_on(CLOCK_MONOTONIC);
    workload->run();
    printf("cpu_us=%.3f wall_us=%.3f\n",
           (microseconds_on(CLOCK_PROCESS_CPUTIME_ID) - cpu_start) / workload->operations,
           (microseconds_on(CLOCK_MONOTONIC) - wall_start) / workload->operations);
    return 0;
  }
  errx(2, "usage: workloads first-thread|create-join|ping-pong|waiters|compute|files");
}
