#include "launcher/advice/watch.h"

#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <cinttypes>

#include "launcher/advice/census.h"
#include "launcher/inspect/process.h"

namespace coshim::advice {
namespace {

using inspect::proc_path;
using inspect::ProcStat;
using inspect::read_file;

struct Thread {
  pid_t process = 0;
  double cpu_seconds = 0;
  double runs = 0;
};

std::vector<ProcStat> tree_of(pid_t root) {
  std::vector<ProcStat> all = inspect::descendants_of(root);
  const auto first = inspect::read_stat(proc_path(root, "stat"));
  if (!first || first->has_ended())
    throw inspect::ProcessGone(kExitFailed, "process " + std::to_string(root) + " has exited");
  all.insert(all.begin(), *first);
  std::erase_if(all, [](const ProcStat& each) { return each.id == getpid(); });
  return all;
}

struct Snapshot {
  double time = inspect::seconds_on(CLOCK_MONOTONIC);
  std::map<pid_t, ProcStat> processes;
  std::map<pid_t, double> cpu_seconds;
  std::map<pid_t, Thread> threads;

  explicit Snapshot(pid_t root) {
    for (const ProcStat& process : tree_of(root)) {
      processes[process.id] = process;
      cpu_seconds[process.id] = inspect::cpu_seconds_of(process.id);
      for (const pid_t id : inspect::numbered_entries(proc_path(process.id, "task"))) {
        if (id == process.id && process.state == 'Z') continue;
        uint64_t nanoseconds = 0, runs = 0;
        if (sscanf(entry_of(process.id, id, "schedstat").c_str(), "%" SCNu64 " %*u %" SCNu64, &nanoseconds,
                   &runs) == 2)
          threads[id] = {process.id, double(nanoseconds) / 1e9, double(runs)};
      }
    }
  }

  static std::string entry_of(pid_t process, pid_t thread, const char* name) {
    return read_file(proc_path(process, "task/" + std::to_string(thread) + '/' + name));
  }
};

Doing doing(const std::string& call) {
  if (!isdigit(call[0])) return kRunning;
  switch (atol(call.c_str())) {
    case SYS_epoll_wait:
    case SYS_epoll_pwait:
    case SYS_epoll_pwait2:
    case SYS_io_uring_enter:
      return kInEventLoop;
    case SYS_accept:
    case SYS_accept4:
    case SYS_connect:
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmsg:
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendmsg:
    case SYS_sendfile:
    case SYS_poll:
    case SYS_ppoll:
    case SYS_select:
    case SYS_pselect6:
      return kOnDescriptors;
    case SYS_futex:
      return kOnEachOther;
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
      return kAsleep;
    default:
      return kInOtherCalls;
  }
}

int cpus_allowed(pid_t thread) {
  cpu_set_t cpus{};
  sched_getaffinity(thread, sizeof cpus, &cpus);
  return CPU_COUNT(&cpus);
}

// Those whose affinity or priority is not their process's.
size_t count_own_settings(const Snapshot& snapshot) {
  const auto settings_of = [](pid_t process, pid_t thread) {
    const auto stat = inspect::read_stat(proc_path(process, "task/" + std::to_string(thread) + "/stat"));
    return stat ? std::optional(std::pair(cpus_allowed(thread), stat->nice)) : std::nullopt;
  };
  return std::ranges::count_if(snapshot.threads, [&](const auto& each) {
    const auto own = settings_of(each.second.process, each.first);
    return own && own != settings_of(each.second.process, each.second.process);
  });
}

// Divides activity.cpu_seconds up.
void add_shares(Activity& activity, Snapshot& first, const Snapshot& last, double of_lasting_threads) {
  double own = 0, ticked = 0, system = 0;
  for (const auto& [pid, process] : last.processes) {
    const ProcStat& before = first.processes[pid];
    const auto growth = [&, &now = process](double ProcStat::*field) { return now.*field - before.*field; };
    own += last.cpu_seconds.at(pid) - first.cpu_seconds[pid];
    ticked += growth(&ProcStat::user_seconds) + growth(&ProcStat::system_seconds) +
              growth(&ProcStat::children_seconds);
    system += growth(&ProcStat::system_seconds) + growth(&ProcStat::children_system_seconds);
  }
  activity.cpu_seconds = std::max(activity.cpu_seconds, own);
  if (ticked > 0) activity.kernel_share = system / ticked;
  if (activity.cpu_seconds <= 0) return;
  activity.ended_threads_share = std::max(own - of_lasting_threads, 0.0) / activity.cpu_seconds;
  activity.ended_processes_share = 1 - own / activity.cpu_seconds;
}

}  // namespace

Activity watch(pid_t root, double seconds) {
  constexpr int kLooks = 8;
  Activity activity;
  Snapshot first(root), last = first;
  Census census(tree_of(root));
  const double cpu_before = census.cpu_seconds();
  std::map<pid_t, std::vector<Doing>> doings;
  while (last.time < first.time + seconds) {
    const double due = inspect::seconds_on(CLOCK_MONOTONIC) + seconds / kLooks;
    for (double left = 0; (left = due - inspect::seconds_on(CLOCK_MONOTONIC)) > 0;)
      inspect::sleep_for(std::min(census.look(), left));
    census.look();
    last = Snapshot(root);
    activity.threads = std::max(activity.threads, last.threads.size());
    for (const auto& [id, thread] : last.threads) {
      const std::string call = Snapshot::entry_of(thread.process, id, "syscall");
      if (!call.empty()) doings[id].push_back(doing(call));
    }
  }
  activity.seconds = last.time - first.time;
  activity.cpu_seconds = census.cpu_seconds() - cpu_before;
  activity.unaccounted_processes = census.unaccounted();
  activity.processes = last.processes.size();
  activity.threads_with_own_settings = count_own_settings(last);

  double of_lasting_threads = 0, looks = 0;
  std::map<pid_t, size_t> active;
  for (const auto& [id, thread] : last.threads) {
    const Thread& before = first.threads[id];
    of_lasting_threads += thread.cpu_seconds - before.cpu_seconds;
    activity.switches += thread.runs - before.runs;
    // One that only wakes now and then, to look at a clock, does none of the work.
    const bool is_active = thread.runs - before.runs > 3 * activity.seconds ||
                           thread.cpu_seconds - before.cpu_seconds > activity.seconds / 1000;
    if (!is_active) continue;
    ++activity.active_threads;
    if (++active[thread.process] > activity.most_active_together) {
      activity.most_active_together = active[thread.process];
      activity.cpus = cpus_allowed(thread.process);
    }
    for (const Doing what : doings[id]) ++activity.waits[what], ++looks;
  }
  for (double& share : activity.waits) share /= std::max(looks, 1.0);
  add_shares(activity, first, last, of_lasting_threads);
  return activity;
}

}  // namespace coshim::advice
