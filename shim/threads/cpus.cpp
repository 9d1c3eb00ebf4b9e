#include "shim/threads/cpus.h"

#include <sched.h>

#include <algorithm>
#include <charconv>
#include <climits>

#include "shim/status/text_file.h"

namespace coshim::threads {
namespace {

cpu_set_t allowed;

// The numbers on the first line of a file. What is missing or not a number, as "max", is 0.
std::pair<long, long> read_numbers(const Line& path) {
  TextFile file(path.c_str());
  const std::string_view line = file.next_line().value_or("");
  std::pair<long, long> numbers;
  const char* next = std::from_chars(line.begin(), line.end(), numbers.first).ptr;
  if (next != line.end()) std::from_chars(next + 1, line.end(), numbers.second);
  return numbers;
}

// A group is bound by its ancestors' quotas too. A container sees its own group as the root.
unsigned quota_of(std::string_view group, bool unified) {
  long least = INT_MAX;
  for (;; group = {group.data(), group.rfind('/')}) {
    auto [quota, period] = unified ? read_numbers(Line("/sys/fs/cgroup", group, "/cpu.max"))
                                   : read_numbers(Line("/sys/fs/cgroup/cpu", group, "/cpu.cfs_quota_us"));
    if (!unified && quota > 0)
      period = read_numbers(Line("/sys/fs/cgroup/cpu", group, "/cpu.cfs_period_us")).first;
    if (quota > 0 && period > 0) least = std::min(least, (quota + period - 1) / period);
    if (group.find('/') == std::string_view::npos) return least;
  }
}

}  // namespace

unsigned usable_cpus() {
  allowed = {};
  unsigned cpus =
      raw::call(SYS_sched_getaffinity, 0, sizeof allowed, &allowed) > 0 ? CPU_COUNT(&allowed) : kMaxLoops;
  if (cpus == 1) return cpus;
  TextFile groups("/proc/self/cgroup");
  while (const auto line = groups.next_line()) {
    std::string_view group = *line;
    group.remove_prefix(std::min(group.find('/'), group.size()));
    const bool unified = line->starts_with("0::");
    if (unified || line->find(":cpu:") != line->npos || line->find(":cpu,") != line->npos) {
      cpus = std::min(cpus, quota_of(group, unified));
    }
  }
  return cpus;
}

void pin_to_seat(Worker& worker) {
  worker.pinned_seat = worker.seat();
  if (worker.pinned_seat < 0 || CPU_COUNT(&allowed) == 0) return;
  int skip = worker.pinned_seat % CPU_COUNT(&allowed);
  int cpu = 0;
  while (!CPU_ISSET(cpu, &allowed) || skip-- != 0) ++cpu;
  cpu_set_t one{};
  CPU_SET(cpu, &one);
  raw::call(SYS_sched_setaffinity, 0, sizeof one, &one);
}

void unpin(pid_t id) { raw::call(SYS_sched_setaffinity, id, sizeof allowed, &allowed); }

void unpin(Worker& worker) {
  worker.pinned_seat = -1;
  unpin(worker.id());
}

}  // namespace coshim::threads
