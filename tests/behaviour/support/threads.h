// threads.h: telling the time, and starting threads in a known order.
#pragma once

#include <fcntl.h>
#include <linux/futex.h>
#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <time.h>

#include "tests/behaviour/check.h"

#define COUNT(array) ((int)(sizeof(array) / sizeof *(array)))

enum { kShortMs = 20, kForeverMs = 1000000 };
static const struct timespec kShort = {0, kShortMs * 1000000L};
static const struct timespec kForever = {kForeverMs / 1000, 0};

static inline long clock_us(clockid_t clock) {
  struct timespec now;
  CHECK_0(clock_gettime(clock, &now));
  return now.tv_sec * 1000000 + now.tv_nsec / 1000;
}

static inline long now_ms(void) { return clock_us(CLOCK_MONOTONIC) / 1000; }

static inline struct timespec in_ms(clockid_t clock, long ms) {
  const long us = clock_us(clock) + ms * 1000 + 1;
  return (struct timespec){us / 1000000, us % 1000000 * 1000};
}

static inline void sleep_ms(long ms) {
  struct timespec left = {ms / 1000, ms % 1000 * 1000000};
  while (nanosleep(&left, &left)) CHECK_EQ(errno, EINTR);
}

// Gives time to what no event shows: another process, the main thread, or something that must not happen.
static inline void settle(void) { sleep_ms(8); }

#define AWAIT(condition)                                                  \
  for (const long give_up_ = now_ms() + 15000; !(condition); sleep_ms(1)) \
  CHECK_COMPARE(now_ms(), <, give_up_, "in time: " #condition)

#define CHECK_LASTS(ms, statement)                                  \
  do {                                                              \
    const long start_ = now_ms();                                   \
    statement;                                                      \
    CHECK_COMPARE(now_ms() - start_, >=, ms, "lasts: " #statement); \
  } while (0)

typedef void (*Action)(void);

struct Call {
  void (*function)(long);
  long argument;
  bool must_be_coroutine;
};

static inline void* run_call(void* pointer) {
  const struct Call call = *(struct Call*)pointer;
  free(pointer);
  // Linux gives out no id this high.
  if (call.must_be_coroutine) CHECK_GE(gettid(), 1 << 22);
  call.function(call.argument);
  return NULL;
}

static inline pthread_t spawn_with(void (*function)(long), long argument) {
  struct Call* call = malloc(sizeof *call);
  *call = (struct Call){function, argument, getenv("EXPECT_COROUTINES") != NULL};
  pthread_t thread;
  CHECK_0(pthread_create(&thread, NULL, run_call, call));
  return thread;
}

static inline void run_action(long action) { ((Action)action)(); }
static inline pthread_t spawn(Action action) { return spawn_with(run_action, (long)action); }

static inline void* join(pthread_t thread) {
  void* result;
  CHECK_0(pthread_join(thread, &result));
  return result;
}

// Returns when a thread other than the main one is asleep or has ended. Under the shim /proc does not show
// one that is blocked in the kernel, so that one is only given time.
static inline void await_blocked(pthread_t thread) {
  const int saved_errno = errno;
  clockid_t clock;
  for (int tries = 0; tries < 50 && pthread_getcpuclockid(thread, &clock) == 0; tries++) {
    char text[128] = {0};
    snprintf(text, sizeof text, "/proc/self/task/%d/stat", ~(clock >> 3));
    const int fd = open(text, O_RDONLY);
    const bool is_asleep = fd >= 0 && read(fd, text, sizeof text - 1) > 0 && strstr(text, ") S ");
    if (fd >= 0) close(fd);
    if (is_asleep) break;
    sleep_ms(1);
  }
  errno = saved_errno;
}

static atomic_int announced_threads;
static inline void announce_and_run(long action) {
  ++announced_threads;
  run_action(action);
}

// Returns when the thread has reached its first blocking call.
static inline pthread_t spawn_blocked(Action action) {
  const int before = announced_threads;
  const pthread_t thread = spawn_with(announce_and_run, (long)action);
  AWAIT(announced_threads > before);
  await_blocked(thread);
  return thread;
}

static inline void settle_and_run(long action) {
  settle();
  run_action(action);
}

// Acts once the caller has most probably blocked.
static inline pthread_t later(Action action) { return spawn_with(settle_and_run, (long)action); }

static inline void do_nothing(void) {}
static inline void start_runtime(void) { join(spawn(do_nothing)); }

static inline void block_forever(void) {
  for (;;) pause();
}

// The main thread becomes a coroutine in another way than the rest do.
static inline void on_new_and_main_thread(Action action) {
  join(spawn(action));
  action();
}

static inline void in_parallel(int count, void (*function)(long)) {
  pthread_t threads[count];
  for (int i = 0; i < count; i++) threads[i] = spawn_with(function, i);
  for (int i = 0; i < count; i++) join(threads[i]);
}

static inline long futex(void* word, int operation, int value, const struct timespec* timeout) {
  return syscall(SYS_futex, word, operation, value, timeout, NULL, 0);
}
