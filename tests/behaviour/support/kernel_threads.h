// kernel_threads.h: makes the runtime use its spare kernel threads, so that a test can examine them.
#pragma once

#include <sys/file.h>

#include "tests/behaviour/harness.h"

static int crowd_files[7];
static Action crowd_action;

static inline void queue_and_act(long index) {
  if (!index)
    sleep_ms(kShortMs);
  else
    CHECK_0(flock(crowd_files[index], LOCK_EX));
  crowd_action();
  CHECK_0(flock(crowd_files[index], LOCK_UN));
}

// Runs the action in several threads, each just after it has blocked in the kernel.
// The first call must come while the folder can still be written.
static inline void after_blocking_in_kernel(Action action) {
  for (int i = 0; i < COUNT(crowd_files); i++)
    if (!crowd_files[i]) crowd_files[i] = CHECK_OK(open("crowd", O_RDONLY | O_CREAT, 0644));
  crowd_action = action;
  CHECK_0(flock(crowd_files[0], LOCK_EX));
  in_parallel(COUNT(crowd_files), queue_and_act);
}
