// coshim makes switches and new threads cheap, and leaves the rest of a server's work as it is. The bounds
// come from the servers that docs/choosing.md lists.
#include "launcher/advice/forecast.h"

#include <fmt/core.h>

#include "launcher/words.h"

namespace coshim::advice {
namespace {

constexpr double kLeastCpuShare = 0.02;
constexpr size_t kManyThreads = 8;
// Switching and starting threads are the kernel's work.
constexpr double kMostlyKernel = 0.7;
// Microseconds of CPU from one switch to the next.
constexpr double kShortTurn = 25;
constexpr double kLongTurn = 150;
// A thread that wakes one on another CPU pays far more than for a switch, so longer turns still matter.
constexpr double kLongTurnAcrossCpus = 1000;
constexpr double kMostlyOwnCode = 0.5;

// More than half of the waiting.
bool mostly_waits(const Activity& activity, Doing how) {
  return activity.waits[how] > (1 - activity.waits[kRunning]) / 2;
}

}  // namespace

Forecast forecast(const Activity& activity) {
  const bool seems_idle = activity.cpu_seconds < kLeastCpuShare * activity.seconds;
  // The shorter their lives, the less of their time is seen.
  const bool forks_unseen = double(activity.unaccounted_processes) > activity.seconds;
  if (seems_idle ? forks_unseen : activity.ended_processes_share > 0.5)
    return {"no gain", "its work is done in short-lived processes, which coshim leaves alone"};
  if (seems_idle) return {"unknown", "it was nearly idle, so ask again while it has its usual load"};
  if (activity.own_settings_share > 0.5) {
    return {"no gain",
            "most of its work is in threads with an affinity or priority of their own, which would keep "
            "their kernel threads"};
  }
  const bool is_mostly_kernel = activity.kernel_share >= kMostlyKernel;
  if (activity.ended_threads_share > 1.0 / 3)
    return {is_mostly_kernel ? "gain" : "small gain", "it keeps starting threads, which coshim makes cheap"};
  // A server with a thread for each connection may wait by epoll too.
  const bool has_few_loops =
      activity.most_active_together <= std::max<size_t>(kManyThreads, 2UL * activity.cpus);
  if (has_few_loops && mostly_waits(activity, kInEventLoop))
    return {"no gain", "it has an event loop already"};
  if (activity.most_active_together <= 1) {
    return {"no gain",
            "each process works in one thread; if it serves one client at a time, coshim only keeps "
            "a stalled client from holding up the rest"};
  }
  const double turn = 1e6 * activity.cpu_seconds / std::max(activity.switches, 1.0);
  // From outside, a wait for a lock and a wait for work are the same call.
  if (activity.cpus > 1 && mostly_waits(activity, kOnEachOther) &&
      1 - activity.kernel_share > kMostlyOwnCode && turn < kLongTurnAcrossCpus) {
    return {"unknown",
            "its threads wait for each other across CPUs: if for one lock, as in an interpreter, coshim may "
            "save half of its CPU or more, and if for work, little or none"};
  }
  if (activity.most_active_together < kManyThreads)
    return {"no gain", "few threads do the work, so there is little switching to save"};
  const std::string turns = fmt::format("its threads switch after {} us of work", rounded(turn));
  if (turn >= kLongTurn) return {"no gain", turns + ", so switching costs it little"};
  if (turn >= kShortTurn || !is_mostly_kernel)
    return {"small gain", turns + ", and switching is a modest part of its cost"};
  return {"gain", turns + ", and coshim saves most of each switch"};
}

}  // namespace coshim::advice
