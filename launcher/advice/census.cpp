#include "launcher/advice/census.h"

#include <unistd.h>

#include <algorithm>

namespace coshim::advice {
namespace {

// One that is being reaped may be in its parent's account already, and so counts as gone.
std::optional<inspect::ProcStat> stat_of(pid_t pid) {
  const auto stat = inspect::read_stat(inspect::proc_path(pid, "stat"));
  return stat && stat->state != 'X' ? stat : std::nullopt;
}

}  // namespace

Census::Census(const std::vector<inspect::ProcStat>& first) {
  for (const inspect::ProcStat& each : first) update(each.id);
}

// False if it has gone.
bool Census::update(pid_t pid) {
  const double own_seconds = inspect::cpu_seconds_of(pid);
  const auto stat = stat_of(pid);
  if (!stat || pid == getpid()) return false;
  const auto parent = members_.find(stat->parent);
  members_[pid] = {*stat, own_seconds + stat->children_seconds,
                   parent != members_.end() ? parent->second.stat.children_faults : -1};
  return true;
}

// By page faults, since the account of time is in whole ticks, and SA_NOCLDWAIT does not show at all.
bool Census::was_waited_for(const Member& member) const {
  const auto parent = stat_of(member.stat.parent);
  if (!parent || parent->has_ended() || parent->id == getpid()) return true;
  return members_.contains(parent->id) && parent->children_faults != member.faults_of_siblings;
}

double Census::look() {
  const double began = inspect::seconds_on(CLOCK_PROCESS_CPUTIME_ID);
  std::vector<pid_t> listed = inspect::numbered_entries("/proc");
  for (const pid_t pid : listed) {
    if (std::ranges::binary_search(listed_, pid)) continue;
    if (const auto stat = stat_of(pid); stat && members_.contains(stat->parent)) update(pid);
  }
  listed_ = std::move(listed);
  for (auto each = members_.begin(); each != members_.end();) {
    const bool is_there = update(each->first);
    if (!is_there && !was_waited_for(each->second)) {
      ++unaccounted_;
      unaccounted_seconds_ += each->second.cpu_seconds;
    }
    each = is_there ? std::next(each) : members_.erase(each);
  }
  // Looking takes at most a tenth of a CPU.
  return std::max(10 * (inspect::seconds_on(CLOCK_PROCESS_CPUTIME_ID) - began), 0.001);
}

double Census::cpu_seconds() const {
  double total = unaccounted_seconds_;
  for (const auto& [pid, member] : members_) total += member.cpu_seconds;
  return total;
}

}  // namespace coshim::advice
