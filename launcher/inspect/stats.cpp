#include "launcher/inspect/stats.h"

#include <algorithm>

#include "launcher/inspect/queue.h"

namespace coshim::inspect {

uint64_t Stats::operator[](std::string_view name) const {
  const auto found = std::ranges::find(counters, name, &Counter::name);
  return found != counters.end() ? found->value : 0;
}

std::optional<double> Stats::loop_utilisation() const {
  if (loop_seconds <= 0) return std::nullopt;
  return std::min(double((*this)["busy_ns"]) / 1e9 / loop_seconds, 1.0);
}

std::optional<double> Stats::run_queue_delay() const {
  if ((*this)["turns"] == 0) return std::nullopt;
  return double((*this)["queued_ns"]) / 1e9 / double((*this)["turns"]);
}

std::vector<Stats> read_stats(Selection& selection, const std::function<void(const Runtime&)>& also) {
  std::vector<Stats> all;
  std::set<pid_t> helpers;
  selection.visit([&](const Runtime& runtime) {
    Stats stats = {runtime.heading(), counters_with_helpers(runtime, helpers)};
    if (stats["dedicated_threads"] != 0) {
      for (const Task& task : runtime.tasks()) {
        if (const std::string what = runtime.dedication_of(task); !what.empty()) ++stats.dedicated[what];
      }
    }
    if (const auto stat = read_stat(proc_path(stats.heading.pid, "stat"))) {
      stats.parent = stat->parent;
      stats.kernel_threads = stat->live_threads();
      stats.seconds = seconds_on(CLOCK_BOOTTIME) - stat->started;
    }
    stats.cpu_seconds = cpu_seconds_of(stats.heading.pid);
    stats.loop_seconds = stats.seconds * double(stats["loops"]);
    if (also) also(runtime);
    all.push_back(std::move(stats));
  });
  return all;
}

std::vector<Stats> growth(const std::vector<Stats>& before, std::vector<Stats> after) {
  for (Stats& now : after) {
    const auto then = std::ranges::find(before, now.heading.pid, [](auto& each) { return each.heading.pid; });
    if (then == before.end()) continue;
    for (Counter& counter : now.counters) {
      if (!counter.is_gauge()) counter.value -= std::min(counter.value, (*then)[counter.name]);
    }
    now.seconds -= then->seconds;
    now.cpu_seconds = std::max(now.cpu_seconds - then->cpu_seconds, 0.0);
    now.loop_seconds = now.seconds * double(now["loops"]);
  }
  return after;
}

Stats total(const std::vector<Stats>& all) {
  Stats sum = all.front();
  for (auto each = all.begin() + 1; each != all.end(); ++each) {
    for (Counter& counter : sum.counters) counter.value += (*each)[counter.name];
    for (const auto& [what, count] : each->dedicated) sum.dedicated[what] += count;
    sum.processes += each->processes;
    sum.kernel_threads += each->kernel_threads;
    sum.seconds = std::max(sum.seconds, each->seconds);
    sum.cpu_seconds += each->cpu_seconds;
    sum.loop_seconds += each->loop_seconds;
  }
  return sum;
}

}  // namespace coshim::inspect
