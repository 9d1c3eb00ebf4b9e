// mutexes.h: robust, priority-inheriting and process-shared mutexes.
#pragma once

#include "tests/behaviour/support/threads.h"

enum { kRobust = 1, kInherit = 2, kShared = 4, kRecursive = 8, kChecked = 16 };

static inline void init_mutex(pthread_mutex_t* mutex, int kind) {
  pthread_mutexattr_t attributes;
  pthread_mutexattr_init(&attributes);
  if (kind & kRobust) CHECK_0(pthread_mutexattr_setrobust(&attributes, PTHREAD_MUTEX_ROBUST));
  if (kind & kInherit) CHECK_0(pthread_mutexattr_setprotocol(&attributes, PTHREAD_PRIO_INHERIT));
  if (kind & kShared) CHECK_0(pthread_mutexattr_setpshared(&attributes, PTHREAD_PROCESS_SHARED));
  if (kind & kRecursive) CHECK_0(pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_RECURSIVE));
  if (kind & kChecked) CHECK_0(pthread_mutexattr_settype(&attributes, PTHREAD_MUTEX_ERRORCHECK));
  CHECK_0(pthread_mutex_init(mutex, &attributes));
}

// Loses updates unless the mutex excludes.
static inline void add_under(pthread_mutex_t* mutex, long* total, int times) {
  for (int i = 0; i < times; i++) {
    CHECK_0(pthread_mutex_lock(mutex));
    const long before = *total;
    if (i % 10 == 0) usleep(50);
    *total = before + 1;
    CHECK_0(pthread_mutex_unlock(mutex));
  }
}

static inline void recover(pthread_mutex_t* mutex) {
  const struct timespec deadline = in_ms(CLOCK_REALTIME, 10000);
  CHECK_EQ(pthread_mutex_timedlock(mutex, &deadline), EOWNERDEAD);
  CHECK_0(pthread_mutex_consistent(mutex));
  CHECK_0(pthread_mutex_unlock(mutex));
}
