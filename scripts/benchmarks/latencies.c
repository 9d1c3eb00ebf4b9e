// How long a thread is kept waiting beside other work. "latencies NAME" prints the median and the 99th
// percentile as key=value pairs, and ends with its threads still running.
#include <errno.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "scripts/benchmarks/measure.h"

enum { kSamples = 400, kCrowd = 32, kReaders = 1000, kBlockers = 2000, kPairs = 256 };

static double samples[kSamples];
static int count;
static sem_t job, done;

static double now_us(void) { return microseconds_on(CLOCK_MONOTONIC); }

static void compute_for(double span) {
  for (const double end = now_us() + span; now_us() < end;) {
  }
}

static void start(int threads, void* (*body)(void*)) {
  for (long i = 0; i < threads; ++i) {
    pthread_t thread;
    errno = pthread_create(&thread, NULL, body, (void*)i);
    if (errno != 0) err(1, "pthread_create");
  }
  usleep(200000);
}

static void time_one_sleep(void) {
  const double began = now_us();
  usleep(1000);
  samples[count++] = now_us() - began - 1000;
}

static _Atomic double posted_at;

static void* take_jobs(void* unused) {
  for (; sem_wait(&job) == 0; sem_post(&done)) samples[count++] = now_us() - posted_at;
  return unused;
}

static void hand_off(void) {
  for (start(1, take_jobs); count < kSamples; sem_wait(&done)) {
    usleep(500);
    posted_at = now_us();
    sem_post(&job);
    compute_for(2000);
  }
}

static void* work_in_bursts(void* unused) {
  while (usleep(100) == 0) compute_for(1000);
  return unused;
}

static void beside_bursts(void) {
  for (start(kCrowd, work_in_bursts); count < kSamples;) time_one_sleep();
}

static void* never_rest(void* unused) {
  compute_for(1e12);
  return unused;
}

static void beside_computing(void) {
  for (start(kCrowd, never_rest); count < kSamples;) time_one_sleep();
}

static atomic_int blocked;

static void* wait_for_child(void* unused) {
  sem_wait(&job);
  ++blocked;
  wait(NULL);
  return unused;
}

static void beside_blocking(void) {
  int lifeline[2];
  char byte;
  if (pipe(lifeline) != 0) err(1, "pipe");
  if (fork() == 0) _exit(close(lifeline[1]) + read(lifeline[0], &byte, 1));
  start(kBlockers, wait_for_child);
  for (int i = 0; i < kBlockers; ++i) sem_post(&job);
  do time_one_sleep();
  while (blocked < kBlockers && count < kSamples);
}

static int datagrams[2];

static void* read_datagrams(void* unused) {
  for (char byte; read(datagrams[0], &byte, 1) == 1;) sem_post(&done);
  return unused;
}

static void one_of_many_readers(void) {
  if (socketpair(AF_UNIX, SOCK_DGRAM, 0, datagrams) != 0) err(1, "socketpair");
  for (start(kReaders, read_datagrams); count < kSamples;) {
    const double began = now_us();
    if (write(datagrams[1], "x", 1) != 1) err(1, "write");
    sem_wait(&done);
    samples[count++] = now_us() - began;
  }
}

static struct {
  _Alignas(128) sem_t turn[2];
  atomic_long trips;
} pairs[kPairs];

static void* pass_turns(void* index) {
  const long side = (long)index % 2;
  const struct timespec deadline = {time(NULL) + 60, 0};
  for (long trips = 0; sem_timedwait(&pairs[(long)index / 2].turn[side], &deadline) == 0;) {
    atomic_store_explicit(&pairs[(long)index / 2].trips, ++trips, memory_order_relaxed);
    sem_post(&pairs[(long)index / 2].turn[!side]);
  }
  return NULL;
}

static double count_trips(void) {
  double trips = 0;
  for (int i = 0; i < kPairs; ++i) trips += (double)pairs[i].trips;
  return trips;
}

// The time for each round trip of all the pairs together.
static void independent_waits(void) {
  for (int i = 0; i < 2 * kPairs; ++i) sem_init(&pairs[i / 2].turn[i % 2], 0, i % 2);
  for (start(2 * kPairs, pass_turns); count < 5;) {
    const double began = now_us(), before = count_trips();
    usleep(100000);
    samples[count++] = (now_us() - began) / (count_trips() - before);
  }
}

static int ascending(const void* left, const void* right) {
  return (*(const double*)left > *(const double*)right) - (*(const double*)left < *(const double*)right);
}

int main(int argc, char** argv) {
  static const struct {
    const char* name;
    void (*run)(void);
  } kCases[] = {{"hand-off", hand_off},           {"bursts", beside_bursts},
                {"computing", beside_computing},  {"blocking", beside_blocking},
                {"readers", one_of_many_readers}, {"timed-waits", independent_waits}};
  sem_init(&job, 0, 0);
  sem_init(&done, 0, 0);
  for (size_t i = 0; argc == 2 && i < sizeof kCases / sizeof *kCases; ++i) {
    if (strcmp(argv[1], kCases[i].name) != 0) continue;
    kCases[i].run();
    qsort(samples, count, sizeof *samples, ascending);
    printf("wall_us=%.3f p99_ms=%.4f\n", samples[count / 2], samples[count * 99 / 100] / 1000);
    return 0;
  }
  errx(2, "usage: latencies hand-off|bursts|computing|blocking|readers|timed-waits");
}
