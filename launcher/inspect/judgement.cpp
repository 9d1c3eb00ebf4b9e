#include "launcher/inspect/judgement.h"

#include <fmt/core.h>

#include <algorithm>

#include "launcher/inspect/stats.h"
#include "launcher/words.h"

namespace coshim::inspect {
namespace {

// In each process: a kernel thread takes 24 KiB, and the runtime 2 MB.
constexpr uint64_t kSparedToSaveMemory = 100;

std::string judge_threads(const Stats& stats) {
  const uint64_t threads = stats["coroutines"];
  uint64_t dedicated = 0;
  for (const auto& [what, count] : stats.dedicated) dedicated += count;
  if (dedicated != 0 && 2 * dedicated >= threads) {
    const auto commonest =
        std::ranges::max_element(stats.dedicated, {}, [](auto& each) { return each.second; });
    return fmt::format("{} of {} {} own kernel thread (a thread {}): little to gain", dedicated,
                       counted(threads, "thread"), dedicated == 1 ? "needs its" : "need their",
                       commonest->first);
  }
  const std::string sharing =
      fmt::format("{} on {}", counted(threads, "thread"), counted(stats.kernel_threads, "kernel thread"));
  // Each costs a signal, which is more than a switch saves.
  if (stats["trapped_calls"] > std::max<uint64_t>(stats["parks"], 10'000))
    return sharing + ", but many system calls bypass libc and are trapped: it may cost more than natively";
  // No counter shows what the same work would cost natively.
  const bool saves_memory = threads >= stats.kernel_threads + kSparedToSaveMemory * stats.processes;
  return fmt::format("{}: {} saved, and only coshim compare can tell if CPU is", sharing,
                     saves_memory ? "memory is" : "little or no memory is");
}

}  // namespace

std::string judge(const Stats& stats) {
  const Heading& heading = stats.heading;
  if (heading.mode == "threads") return judge_threads(stats);
  if (heading.mode == "overlap") {
    return fmt::format("connections overlap, {} now and {} so far: a stalled client holds up no other",
                       stats["coroutines"], stats["coroutines_started"]);
  }
  if (heading.mode == "queue") {
    const uint64_t stalled = std::max(stats["holds"] + stats["drains"], stats["coroutines"]);
    if (stalled == 0) return "one client at a time, and none has been set aside: nothing gained so far";
    return fmt::format(
        "one client at a time, with {} set aside so far: others wait less, but no CPU is saved",
        counted(stalled, "stalled client"));
  }
  return (heading.reason.empty() ? "no thread has started, and no loop serves one client at a time"
                                 : heading.reason) +
         ": nothing gained in this process";
}

std::string judge(const std::vector<Stats>& all) {
  if (all.size() == 1) return judge(all[0]);
  for (const std::string_view mode : {"threads", "overlap", "queue", "native", "idle"}) {
    std::vector<Stats> some;
    std::ranges::copy_if(all, std::back_inserter(some),
                         [&](auto& each) { return each.heading.mode == mode; });
    if (!some.empty())
      return fmt::format("in {} of {} processes, {}", some.size(), all.size(), judge(total(some)));
  }
  return "no process is running under coshim";
}

}  // namespace coshim::inspect
