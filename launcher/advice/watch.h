// watch.h: how a running server uses its threads, from /proc alone. Nothing here stops it.
#pragma once

#include <sys/types.h>

#include <map>
#include <string>

namespace coshim::advice {

// Of a process and its descendants.
struct Activity {
  double seconds = 0;
  size_t processes = 0;
  size_t threads = 0;               // at most, at one time
  size_t active_threads = 0;        // that ran
  size_t most_active_together = 0;  // in one process
  size_t threads_with_own_settings = 0;

  double cpu_seconds = 0;
  double kernel_share = 0;  // these three are shares of that
  double ended_threads_share = 0;
  double ended_processes_share = 0;
  double switches = 0;  // of the threads that lasted

  std::map<std::string, double> waits;  // shares of the active threads' time, by what they were doing
};

inline constexpr char kRunning[] = "running or ready to";
inline constexpr char kInEventLoop[] = "in an event loop";

Activity watch(pid_t root, double seconds);

}  // namespace coshim::advice
