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
  // A few more than the runtime counts may be its own, on their way out.
  const uint64_t ours =
      stats.kernel_threads > 2 * stats["kernel_threads"] ? stats["kernel_threads"] : stats.kernel_threads;
  std::string sharing = fmt::format("{} on {}", counted(threads, "thread"), counted(ours, "kernel thread"));
  if (ours != stats.kernel_threads)
    sharing += fmt::format(", beside {} that coshim did not start", stats.kernel_threads - ours);
  // Each costs a signal, which is more than a switch saves.
  if (stats["trapped_calls"] > std::max<uint64_t>(stats["parks"], 10'000))
    return sharing + ", but many system calls bypass libc and are trapped: it may cost more than natively";
  // No counter shows what the same work would cost natively.
  const bool saves_memory = threads >= ours + kSparedToSaveMemory * stats.processes;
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
  if (!heading.reason.empty()) return heading.reason + ": nothing gained";
  if (stats.kernel_threads > stats.processes) {
    return fmt::format("{} that coshim did not start, as from clone or a timer: nothing gained",
                       counted(stats.kernel_threads, "kernel thread"));
  }
  return "no threads, and no sign of serving one client at a time: coshim has nothing to do";
}

std::string judge(const std::vector<Stats>& all, LeftOut left_out) {
  if (all.empty()) return "no process is running under coshim";
  const size_t processes = all.size() + left_out.count();
  if (processes == 1) return judge(all[0]);
  // Where coshim does nothing, the line gives a reason, and so is true only of those that share it.
  const auto kind_of = [](const Stats& each) {
    static constexpr std::string_view kModes[] = {"threads", "overlap", "queue", "native", "idle"};
    const std::string_view reason = each.heading.has_coroutines() ? std::string_view() : each.heading.reason;
    return std::tuple(std::ranges::find(kModes, each.heading.mode) - kModes, reason.empty(), reason);
  };
  const auto first = kind_of(*std::ranges::min_element(all, {}, kind_of));
  std::vector<Stats> some;
  std::ranges::copy_if(all, std::back_inserter(some),
                       [&](const Stats& each) { return kind_of(each) == first; });
  Lines others;
  if (left_out.not_shimmed != 0) others.push_back(fmt::format("{} not shimmed", left_out.not_shimmed));
  if (left_out.unreadable != 0) others.push_back(fmt::format("{} unreadable", left_out.unreadable));
  return fmt::format("in {} {} processes{}, {}",
                     some.size() == processes ? "all" : fmt::format("{} of", some.size()), processes,
                     others.empty() ? "" : " (" + joined(others, ", ") + ")", judge(total(some)));
}

}  // namespace coshim::inspect
