// check PID: watches a native server, and says what to expect of it under coshim.
#include <fmt/core.h>
#include <unistd.h>

#include <algorithm>

#include "launcher/advice/children.h"
#include "launcher/advice/commands.h"
#include "launcher/advice/findings.h"
#include "launcher/advice/forecast.h"
#include "launcher/inspect/selection.h"
#include "launcher/preload.h"
#include "launcher/target.h"

namespace coshim::advice {
namespace {

using inspect::Process;

// In the order of Doing.
constexpr struct {
  const char *key, *text;
} kDoingNames[kDoings] = {{"running_share", "running or ready to"},
                          {"event_loop_share", "in an event loop"},
                          {"descriptors_share", "waiting for descriptors"},
                          {"each_other_share", "waiting for each other"},
                          {"asleep_share", "asleep"},
                          {"other_calls_share", "in other calls"}};

struct Obstacles {
  Lines certain;  // it would run natively
  Lines possible;
  bool may_lose = false;
};

void refuse_if_shimmed(pid_t pid) {
  try {
    inspect::Selection(pid, true).visit([](const inspect::Runtime&) {});
  } catch (const inspect::NotShimmed&) {
    return;
  }
  throw Failure(
      kExitFailed,
      fmt::format("process {0} or a descendant runs under coshim already: try coshim stats --tree {0}", pid));
}

// The kernel does not show this setting, so its unit has to.
bool unit_forbids_changing_code(const Process& process) {
  for (const std::string& line : inspect::split(process.read_entry("cgroup"), '\n')) {
    const size_t end = line.rfind(".service");
    if (end == std::string::npos) continue;
    const size_t start = line.rfind('/', end) + 1;
    Children children;
    const Job job = children.start({"systemctl", "show", "--value", "--property=MemoryDenyWriteExecute", "--",
                                    line.substr(start, end - start) + ".service"});
    for (int tries = 0; tries < 5 && !children.status_of(job); ++tries) children.wait(1);
    return job.output() == "yes\n";
  }
  return false;
}

// It takes both a library that can make one, and memory that is shared.
bool may_share_robust_mutex(const Process& process) {
  if (process.read_entry("maps").find(" rw-s ") == std::string::npos) return false;
  return std::ranges::any_of(process.images(), [&](const inspect::Image& image) {
    try {
      return read_elf_file(process.path_of("root" + image.path))
          .imports.contains("pthread_mutexattr_setrobust");
    } catch (const Failure&) {
      return false;
    }
  });
}

Obstacles find_obstacles(const Process& process, const Activity& activity) {
  Obstacles found;
  const Target target = find_target(process.path_of("exe"));
  for (const std::string& reason :
       {preload_obstacle(target, find_library().architecture), native_reason(target)}) {
    if (!reason.empty()) found.certain.push_back(reason);
  }
  if (const std::string caveat = obstacle_for_others(target); !caveat.empty())
    found.possible.push_back(caveat);
  if (unit_forbids_changing_code(process)) {
    found.certain.emplace_back("its unit has MemoryDenyWriteExecute=yes, under which threads stay native");
  } else if (inspect::number_in_status(process.read_entry("status"), "Seccomp:") != 0) {
    found.possible.emplace_back(
        "it has a seccomp filter, and runs natively if it installs that itself before its first thread, or "
        "if "
        "the filter forbids a call that coshim needs");
  }
  if (activity.threads > activity.processes && may_share_robust_mutex(process)) {
    found.may_lose = true;
    found.possible.emplace_back(
        "it may lock a robust mutex in shared memory, as LMDB does; threads that do keep a kernel thread "
        "each, "
        "and cost more than natively");
  }
  if (activity.threads_with_own_settings != 0) {
    found.possible.push_back(
        fmt::format("{} would keep a kernel thread, for an affinity or priority of its own",
                    counted(activity.threads_with_own_settings, "thread")));
  }
  return found;
}

std::string describe_waits(const Activity& activity) {
  std::multimap<double, std::string, std::greater<>> by_share;
  for (size_t i = 0; i < kDoings; ++i) by_share.emplace(activity.waits[i], kDoingNames[i].text);
  Lines parts;
  for (const auto& [share, what] : by_share) {
    if (share >= 0.01) parts.push_back(fmt::format("{:.0f}% {}", 100 * share, what));
  }
  return parts.empty() ? "no active thread was seen" : joined(parts, ", ");
}

void add_activity(Findings& findings, const Activity& activity) {
  findings.add("threads", "Threads",
               fmt::format("{} in {}, {} active", activity.threads, counted(activity.processes, "process"),
                           activity.active_threads));
  findings.add("waits", "Waits", describe_waits(activity));
  Lines cpu = {fmt::format("{}{:.0f}% of one", activity.unaccounted_processes != 0 ? "at least " : "",
                           100 * activity.cpu_seconds / activity.seconds),
               fmt::format("{:.0f}% of it in the kernel", 100 * activity.kernel_share)};
  for (const auto& [share, what] : {std::pair(activity.ended_threads_share, "threads"),
                                    std::pair(activity.ended_processes_share, "processes")}) {
    if (share >= 0.1) cpu.push_back(fmt::format("{:.0f}% in {} that have ended", 100 * share, what));
  }
  findings.add("cpu", "CPU", joined(cpu, ", "));
  findings.add("switches", "Switches", fmt::format("{:.0f} a second", activity.switches / activity.seconds));
  findings.figures = {{"seconds", activity.seconds},
                      {"cpu_share", activity.cpu_seconds / activity.seconds},
                      {"switches_per_second", activity.switches / activity.seconds},
                      {"threads_with_own_settings", activity.threads_with_own_settings},
                      {"own_settings_share", activity.own_settings_share},
                      {"unaccounted_processes", activity.unaccounted_processes},
                      {"processes", activity.processes},
                      {"cpus", activity.cpus},
                      {"threads", activity.threads},
                      {"active_threads", activity.active_threads},
                      {"cpu_seconds", activity.cpu_seconds},
                      {"kernel_share", activity.kernel_share},
                      {"ended_threads_share", activity.ended_threads_share},
                      {"ended_processes_share", activity.ended_processes_share},
                      {"switches", activity.switches}};
  for (size_t i = 0; i < kDoings; ++i) findings.figures[kDoingNames[i].key] = activity.waits[i];
}

}  // namespace

void check_process(pid_t pid, double seconds, bool as_json) {
  refuse_if_shimmed(pid);
  const Process process(pid);
  if (process.images().empty() && process.read_entry("cmdline").empty())
    throw Failure(kExitFailed, fmt::format("process {} is a part of the kernel", pid));
  if (isatty(STDERR_FILENO)) fmt::print(stderr, "Watching for {} s...\n", seconds);
  const auto [activity, of_coroutines] = watch(process.pid(), seconds);
  // Afresh, since the thread through which it was read may have ended.
  Obstacles obstacles = find_obstacles(Process(process.pid()), activity);
  Forecast expected = forecast(of_coroutines);
  if (obstacles.may_lose && (expected.outcome == "gain" || expected.outcome == "small gain"))
    expected = {"unknown", "a robust mutex could turn a gain into a loss, and only a measurement can tell"};
  if (!obstacles.certain.empty()) expected = {"no gain", "it would run natively"};
  std::ranges::move(obstacles.possible, std::back_inserter(obstacles.certain));

  Findings findings;
  findings.add("process", "Process", fmt::format("{} ({})", process.pid(), printable(process.name())));
  add_activity(findings, activity);
  findings.figures["pid"] = process.pid();
  findings.add_list("in_the_way", "In the way", obstacles.certain);
  findings.add("expect", "Expect", expected.outcome);
  findings.add("because", "Because", expected.why);
  findings.add("next", "Next", "this is a forecast, and coshim compare measures");
  findings.print(as_json);
}

}  // namespace coshim::advice
