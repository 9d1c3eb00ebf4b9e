#include "launcher/advice/watch.h"

#include <sched.h>
#include <sys/resource.h>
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
  bool has_own_settings = false;
};

// A thread whose settings are not its process's would keep a kernel thread.
struct Settings {
  cpu_set_t cpus{};
  int nice = 0;
  int policy = 0;

  // Nothing if it has ended.
  static std::optional<Settings> of(pid_t thread) {
    Settings its = {.nice = getpriority(PRIO_PROCESS, thread), .policy = sched_getscheduler(thread)};
    return sched_getaffinity(thread, sizeof its.cpus, &its.cpus) == 0 ? std::optional(its) : std::nullopt;
  }

  bool operator==(const Settings& other) const {
    return CPU_EQUAL(&cpus, &other.cpus) && nice == other.nice && policy == other.policy;
  }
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
      const auto usual = Settings::of(process.id);
      for (const pid_t id : inspect::numbered_entries(proc_path(process.id, "task"))) {
        if (id == process.id && process.state == 'Z') continue;
        uint64_t nanoseconds = 0, runs = 0;
        if (sscanf(entry_of(process.id, id, "schedstat").c_str(), "%" SCNu64 " %*u %" SCNu64, &nanoseconds,
                   &runs) != 2)
          continue;
        const auto own = Settings::of(id);
        if (own || !usual) threads[id] = {process.id, double(nanoseconds) / 1e9, double(runs), own != usual};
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

// A thread at its last sighting, and what it was doing at each.
struct Seen {
  Thread thread;
  std::vector<Doing> doings;
  bool is_new = false;
};

// Each has only what it has added since the first look.
void add_threads(Activity& activity, const std::vector<Seen>& lasting) {
  double looks = 0;
  std::map<pid_t, size_t> active;
  for (const auto& [thread, doings, is_new] : lasting) {
    activity.switches += thread.runs;
    // One that only wakes now and then, to look at a clock, does none of the work.
    if (!is_new && thread.runs <= 3 * activity.seconds && thread.cpu_seconds <= activity.seconds / 1000)
      continue;
    ++activity.active_threads;
    if (++active[thread.process] > activity.most_active_together) {
      activity.most_active_together = active[thread.process];
      activity.cpus = cpus_allowed(thread.process);
    }
    for (const Doing what : doings) ++activity.waits[what], ++looks;
  }
  for (double& share : activity.waits) share /= std::max(looks, 1.0);
}

}  // namespace

Watched watch(pid_t root, double seconds) {
  constexpr int kLooks = 8;
  Activity activity;
  Snapshot first(root), last = first;
  Census census(tree_of(root));
  const double cpu_before = census.cpu_seconds();
  std::map<pid_t, Seen> seen;
  while (last.time < first.time + seconds) {
    const double due = inspect::seconds_on(CLOCK_MONOTONIC) + seconds / kLooks;
    for (double left = 0; (left = due - inspect::seconds_on(CLOCK_MONOTONIC)) > 0;)
      inspect::sleep_for(std::min(census.look(), left));
    census.look();
    last = Snapshot(root);
    activity.threads = std::max(activity.threads, last.threads.size());
    for (const auto& [id, thread] : last.threads) {
      const std::string call = Snapshot::entry_of(thread.process, id, "syscall");
      seen[id].thread = thread;
      if (!call.empty()) seen[id].doings.push_back(doing(call));
    }
  }
  activity.seconds = last.time - first.time;
  activity.cpu_seconds = census.cpu_seconds() - cpu_before;
  activity.unaccounted_processes = census.unaccounted();
  activity.processes = last.processes.size();

  std::vector<Seen> lasting;
  double of_lasting = 0, of_own_settings = 0, ended = 0, ended_with_own_settings = 0;
  for (auto& [id, each] : seen) {
    Thread& thread = each.thread;
    if (!last.threads.contains(id)) {
      // One that has yet to run has had no chance to change them.
      ended += thread.runs != 0;
      ended_with_own_settings += thread.runs != 0 && thread.has_own_settings;
      continue;
    }
    each.is_new = !first.threads.contains(id);
    thread.cpu_seconds -= first.threads[id].cpu_seconds;
    thread.runs -= first.threads[id].runs;
    of_lasting += thread.cpu_seconds;
    if (thread.has_own_settings) ++activity.threads_with_own_settings, of_own_settings += thread.cpu_seconds;
    lasting.push_back(std::move(each));
  }
  add_shares(activity, first, last, of_lasting);
  // The ended threads that were seen stand for all.
  const double ended_apart = activity.ended_threads_share * ended_with_own_settings / std::max(ended, 1.0);
  if (activity.cpu_seconds > 0)
    activity.own_settings_share = std::min(of_own_settings / activity.cpu_seconds + ended_apart, 1.0);

  Watched watched = {activity, activity};
  add_threads(watched.all, lasting);
  std::erase_if(lasting, [](const Seen& each) { return each.thread.has_own_settings; });
  add_threads(watched.coroutines, lasting);
  watched.coroutines.ended_threads_share -= ended_apart;
  return watched;
}

}  // namespace coshim::advice
