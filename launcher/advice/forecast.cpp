// coshim makes switches and new threads cheap, and leaves the rest of a server's work as it is. The bounds
// come from the servers that docs/choosing.md lists.
#include "launcher/advice/forecast.h"

#include <fmt/core.h>

#include "launcher/words.h"

namespace coshim::advice {
namespace {

constexpr double kLeastCpuShare = 0.02;
constexpr size_t kManyThreads = 8;
// Microseconds of CPU from one switch to the next.
constexpr double kShortTurn = 25;
constexpr double kLongTurn = 150;

double share_of(const Activity& activity, const char* doing) {
  return activity.waits.contains(doing) ? activity.waits.at(doing) : 0;
}

}  // namespace

Forecast forecast(const Activity& activity) {
  if (activity.cpu_seconds < kLeastCpuShare * activity.seconds)
    return {"unknown", "it was nearly idle, so ask again while it has its usual load"};
  if (activity.ended_processes_share > 0.5)
    return {"no gain", "its work is done in short-lived processes, which coshim leaves alone"};
  if (activity.ended_threads_share > 0.5)
    return {"gain", "its work is done in short-lived threads, which coshim makes cheap to start"};
  if (activity.most_active_together <= 1) {
    if (share_of(activity, kInEventLoop) > 0) return {"no gain", "it has an event loop already"};
    return {"no gain",
            "each process works in one thread; if it serves one client at a time, coshim only keeps "
            "a stalled client from holding up the rest"};
  }
  if (activity.most_active_together < kManyThreads)
    return {"no gain", "few threads do the work, so there is little switching to save"};
  const double turn = 1e6 * activity.cpu_seconds / std::max(activity.switches, 1.0);
  const std::string turns = fmt::format("its threads switch after {} us of work", rounded(turn));
  if (turn < kShortTurn) return {"gain", turns + ", and coshim saves most of each switch"};
  if (turn < kLongTurn) return {"small gain", turns + ", so switching is a modest part of its cost"};
  return {"no gain", turns + ", so switching costs it little"};
}

}  // namespace coshim::advice
