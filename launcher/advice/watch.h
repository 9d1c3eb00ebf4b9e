// watch.h: how a running server uses its threads, from /proc alone. Nothing here stops it.
#pragma once

#include <sys/types.h>

#include <array>

namespace coshim::advice {

enum Doing { kRunning, kInEventLoop, kOnDescriptors, kOnEachOther, kAsleep, kInOtherCalls, kDoings };

// Of a process and its descendants.
struct Activity {
  double seconds = 0;
  size_t processes = 0;
  size_t threads = 0;               // at most, at one time
  size_t active_threads = 0;        // that ran
  size_t most_active_together = 0;  // in one process
  size_t threads_with_own_settings = 0;
  int cpus = 1;  // on which the process with most active threads may run

  double cpu_seconds = 0;
  double kernel_share = 0;  // these four are shares of that
  double own_settings_share = 0;
  double ended_threads_share = 0;
  double ended_processes_share = 0;
  size_t unaccounted_processes = 0;  // seen to end with no record of their CPU time, which is then too low
  double switches = 0;               // of the threads that lasted

  std::array<double, kDoings> waits{};  // shares of the active threads' time, by what they were doing
};

struct Watched {
  Activity all;
  // The same CPU time, but only the threads, switches and waits that would become those of coroutines.
  Activity coroutines;
};

Watched watch(pid_t root, double seconds);

}  // namespace coshim::advice
