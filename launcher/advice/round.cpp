#include "launcher/advice/round.h"

#include <fmt/core.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>
#include <filesystem>
#include <utility>

#include "launcher/advice/census.h"
#include "launcher/advice/ending.h"
#include "launcher/advice/work.h"
#include "launcher/inspect/descriptors.h"
#include "launcher/inspect/judgement.h"
#include "launcher/inspect/stats.h"

namespace coshim::advice {
namespace {

using inspect::proc_path;

constexpr double kStartSeconds = 120;
constexpr double kKernelThreadKib = 24;  // its stack and its task_struct

double now() { return inspect::seconds_on(CLOCK_MONOTONIC); }

std::string ending(int status) {
  return WIFEXITED(status)
             ? fmt::format("exited with status {}", WEXITSTATUS(status))
             : fmt::format("was killed by signal {} ({})", WTERMSIG(status), strsignal(WTERMSIG(status)));
}

std::string tail_of(const Job& job) {
  constexpr size_t kMostLines = 12, kMostBytes = 300;
  Lines lines = inspect::split(job.output(), '\n');
  lines.erase(lines.begin(), lines.end() - std::min(lines.size(), kMostLines));
  for (std::string& line : lines) line = "  " + printable(line.substr(0, kMostBytes));
  return joined(lines, "\n");
}

std::string last_words(const Job& job) {
  const std::string tail = tail_of(job);
  return tail.empty() ? ". It printed nothing." : ". It printed:\n" + tail;
}

struct Listeners {
  std::vector<ProcStat> processes;
  std::set<int> tcp_ports;
  bool may_be_shimmed = false;

  std::string port() const { return tcp_ports.empty() ? "" : std::to_string(*tcp_ports.begin()); }
};

bool has_library(pid_t pid) {
  return inspect::read_live_entry(pid, "maps").find("/libcoshim.so") != std::string::npos;
}

void add_listener(const ProcStat& candidate, Listeners& found) {
  bool listens = false;
  try {
    const inspect::Process process(candidate.id);
    inspect::Descriptors descriptors(process);
    for (const int fd : inspect::numbered_entries(process.path_of("fd"))) {
      const inspect::Descriptor socket = descriptors.describe(fd);
      if (socket.kind == "file" || socket.local.empty() || !socket.peer.empty()) continue;
      if (socket.kind == "tcp") found.tcp_ports.insert(atoi(&socket.local[socket.local.rfind(':') + 1]));
      listens = true;
    }
    found.may_be_shimmed |= listens && has_library(candidate.id);
  } catch (const inspect::ProcessGone&) {
    return;
  } catch (const Failure&) {
    // It may not be looked at, so its falling quiet is all that we have.
    listens = found.may_be_shimmed = true;
  }
  if (listens) found.processes.push_back(candidate);
}

// Processes share pages after a fork. The kernel walks a process's page tables to find its part of those,
// so one that is alone is spared that.
double memory_kib(pid_t pid, bool may_share) {
  using inspect::number_in_status;
  const std::string status = inspect::read_live_entry(pid, "status");
  const std::string parts = may_share ? inspect::read_live_entry(pid, "smaps_rollup") : "";
  const int64_t pages = parts.empty()
                            ? number_in_status(status, "RssAnon:") + number_in_status(status, "RssShmem:")
                            : number_in_status(parts, "Pss_Anon:") + number_in_status(parts, "Pss_Shmem:");
  return double(pages + number_in_status(status, "VmPTE:"));
}

bool is_among(const std::vector<ProcStat>& all, pid_t pid) {
  const auto found = std::ranges::find(all, pid, &ProcStat::id);
  return found != all.end() && !found->has_ended();
}

class Round {
 public:
  Round(Children& children, const Trial& trial, Side side)
      : children_(children), trial_(trial), side_(side) {}

  Run run() {
    Lines command = trial_.server;
    if (side_ != Side::kNative)
      command.insert(command.begin(), {std::filesystem::read_symlink("/proc/self/exe"), "--"});
    server_ = children_.start(command);
    listeners_ = await_listening();
    const std::vector<ProcStat> before = require_server("before the load began");
    require_right_side(before);
    std::map<pid_t, Ending> endings;
    for (const ProcStat& each : before) {
      if (each.name != inspect::kHelperName && !each.has_ended()) endings.try_emplace(each.id, each.id);
    }
    Census census(before);
    apply_load(census);
    await_quiet(0.05, 1);  // It may yet fail, as it closes the connections.
    const std::vector<ProcStat> after = require_server("during the load");
    require_listener(after);
    for (const auto& [pid, its] : endings) run_.processes_lost += !is_among(after, pid) && its.status() != 0;
    run_.load_output = tail_of(load_);
    if (const int status = children_.status_of(load_).value_or(0)) fail("the load", ending(status), load_);
    if (!trial_.count.empty()) run_.work = work_in(trial_.count, load_.output());
    if (run_.work == 0.0) fail("the load", "printed no plain number above 0 that --count matches", load_);
    census.look();
    if (census.unaccounted() != 0) {
      throw Failure(kExitFailed,
                    "the server's CPU time cannot be measured: it does not wait for its children, as when "
                    "SIGCHLD is ignored, so the kernel keeps no account of those that ended");
    }
    children_.stop_all();
    return run_;
  }

 private:
  [[noreturn]] void fail(const char* who, const std::string& what, const Job& job) const {
    throw Failure(kExitFailed,
                  fmt::format("{}, {} {}{}", side_ != Side::kNative ? "under coshim" : "natively", who, what,
                              last_words(job)));
  }

  // A daemon's first process ends, but with status 0.
  std::vector<ProcStat> require_server(const char* when) {
    std::vector<ProcStat> all = children_.processes(load_);
    children_.wait(0);  // for the status of any that the list shows as ended
    const std::optional<int> status = children_.status_of(server_);
    const auto is_serving = [](const ProcStat& each) { return each.name != inspect::kHelperName; };
    if (status && (*status != 0 || std::ranges::none_of(all, is_serving)))
      fail("the server", ending(*status) + ' ' + when, server_);
    return all;
  }

  // Workers may come and go, but a wrapper that outlives its server is no server.
  void require_listener(const std::vector<ProcStat>& all) const {
    const auto is_there = [&](const ProcStat& each) { return is_among(all, each.id); };
    const auto lost = std::ranges::find_if_not(listeners_.processes, is_there);
    if (lost == listeners_.processes.end()) return;
    Listeners found;
    for (const ProcStat& each : all) {
      if (each.name != inspect::kHelperName) add_listener(each, found);
      if (listeners_.tcp_ports.empty() ? !found.processes.empty()
                                       : found.tcp_ports.contains(*listeners_.tcp_ports.begin()))
        return;
    }
    fail("the server",
         fmt::format("lost its listening process {} ({}) during the load", lost->id, printable(lost->name)),
         server_);
  }

  void require_right_side(const std::vector<ProcStat>& processes) const {
    if (side_ == Side::kNative && std::ranges::any_of(processes, has_library, &ProcStat::id))
      throw Failure(kExitFailed,
                    "the command starts its server under coshim itself: give the native command");
    if (side_ != Side::kNative && !listeners_.may_be_shimmed) {
      throw Failure(
          kExitFailed,
          fmt::format(
              "there is nothing to compare: {} listens without having loaded the library. Is it static, "
              "setuid or built with a sanitizer, or is LD_PRELOAD cleared on the way to it?",
              printable(listeners_.processes[0].name)));
    }
  }

  // On a busy machine a server that wants a CPU may get none for a while.
  bool is_runnable() const {
    for (const ProcStat& process : children_.processes(load_)) {
      for (const pid_t thread : inspect::numbered_entries(proc_path(process.id, "task"))) {
        const auto stat = inspect::read_stat(proc_path(process.id, fmt::format("task/{}/stat", thread)));
        if (stat && (stat->state == 'R' || stat->state == 'D')) return true;
      }
    }
    return false;
  }

  void await_quiet(double span, double most) {
    for (const double deadline = now() + most; now() < deadline;) {
      const double before = children_.cpu_seconds(load_);
      for (const double end = now() + span; now() < end;) children_.wait(end - now());
      if (children_.cpu_seconds(load_) - before < span / 20 && !is_runnable()) return;
    }
  }

  // Many servers listen before they have finished starting.
  Listeners await_listening() {
    constexpr double kPatience = 5;
    bool has_explained = false;
    const auto look = [&] {
      Listeners found;
      for (const ProcStat& each : require_server("before the load began")) add_listener(each, found);
      return found;
    };
    for (const double began = now(); now() < began + kStartSeconds;
         children_.wait(0.01 + (now() - began) / 10)) {
      if (now() > began + kPatience && !std::exchange(has_explained, true))
        fmt::print(stderr, "(waiting up to {} s for it to listen) ", kStartSeconds);
      Listeners found = look();
      if (found.processes.empty()) continue;
      // Another socket may well be a control socket, with the real one to come.
      await_quiet(found.tcp_ports.empty() ? 1 : 0.1, 20);
      found = look();
      if (!found.processes.empty()) return found;
    }
    fail("the server", fmt::format("did not listen within {} s", kStartSeconds), server_);
  }

  void apply_load(Census& census) {
    const pid_t first =
        children_.status_of(server_) ? require_server("before the load began").at(0).id : server_.pid;
    const double cpu_at_start = children_.cpu_seconds();
    const double began = now();
    load_ = children_.start({"/bin/sh", "-c", trial_.load},
                            {{"SERVER_PID", std::to_string(first)}, {"SERVER_PORT", listeners_.port()}});
    for (double next = began; !children_.status_of(load_);) {
      // Only a run that is not counted can afford to look out for short-lived processes.
      children_.wait(std::min(next - now(), side_ == Side::kInspected ? census.look() : 1));
      if (now() < next || children_.status_of(load_)) continue;
      const double cpu_before = inspect::seconds_on(CLOCK_PROCESS_CPUTIME_ID);
      sample();
      census.look();
      // Often at first, for a short load, and never so as to take more than 2% of a CPU.
      const double cost = inspect::seconds_on(CLOCK_PROCESS_CPUTIME_ID) - cpu_before;
      next = now() + std::max(std::min(now() - began + 0.02, 0.25), 50 * cost);
    }
    run_.seconds = now() - began;
    // The time of children that have ended is rounded down to ticks.
    run_.cpu_seconds = std::max(children_.cpu_seconds(load_) - cpu_at_start, 0.0);
    sample();
  }

  void sample() {
    double threads = 0, kib = 0;
    const std::vector<ProcStat> all = require_server("during the load");
    for (const ProcStat& each : all) {
      kib += memory_kib(each.id, all.size() > 1);
      threads += each.live_threads();
    }
    kib += threads * kKernelThreadKib;
    if (side_ == Side::kInspected) judge_server(all);
    run_.memory_mib = std::max(run_.memory_mib, kib / 1024);
    run_.kernel_threads = std::max(run_.kernel_threads, threads);
  }

  // At its peak, since coroutines may be gone with the load, and workers may have just retired.
  void judge_server(const std::vector<ProcStat>& processes) {
    try {
      inspect::Selection selection(processes);
      const std::vector<inspect::Stats> all = inspect::read_stats(selection);
      if (all.empty()) return;
      const auto at_work =
          std::ranges::count_if(all, &inspect::Heading::has_coroutines, &inspect::Stats::heading);
      const Extent extent = {inspect::total(all)["coroutines"], uint64_t(at_work), all.size()};
      if (extent < peak_) return;
      peak_ = extent;
      run_.judgement = inspect::grounds_of(inspect::judge(all, selection.left_out()));
    } catch (const Failure& failure) {
      run_.judgement = failure.what();
    }
  }

  Children& children_;
  const Trial& trial_;
  Side side_;
  Job server_, load_;
  Listeners listeners_;
  Run run_;
  using Extent = std::array<uint64_t, 3>;  // coroutines, processes in which the runtime works, and all
  Extent peak_{};
};

}  // namespace

Run run_once(Children& children, const Trial& trial, Side side) { return Round(children, trial, side).run(); }

}  // namespace coshim::advice
