#include "shim/status/cgroup.h"

#include <fcntl.h>
#include <sys/sysinfo.h>

#include <algorithm>
#include <charconv>

#include "asm/syscall.h"
#include "core/message.h"
#include "shim/status/text_file.h"

namespace coshim::cgroup {
namespace {

using std::string_view;

// What is missing or not a number, as "max", is 0.
std::pair<long, long> numbers_in(string_view line) {
  std::pair<long, long> numbers;
  const char* next = std::from_chars(line.begin(), line.end(), numbers.first).ptr;
  if (next != line.end()) std::from_chars(next + 1, line.end(), numbers.second);
  return numbers;
}

long read_number(const Line& folder, const char* name) {
  return numbers_in(TextFile(Line(folder.c_str(), "/", name).c_str()).next_line().value_or("")).first;
}

uint64_t cpus_in(long fd, long fixed_period) {
  char text[64];
  const long length = std::max(raw::call(SYS_pread64, fd, text, sizeof text, 0, 0), 0L);
  auto [quota, period] = numbers_in({text, static_cast<size_t>(length)});
  if (fixed_period != 0) period = fixed_period;
  return quota > 0 && period > 0 ? (quota + period - 1) / period : UINT64_MAX;
}

// Calls visit(folder, is_unified), from the process's own group up. A container sees that as the root.
template <class Visitor>
void visit_groups(const char* controller, Visitor visit) {
  TextFile groups("/proc/self/cgroup");
  while (const auto line = groups.next_line()) {
    const auto names = [&](const char* end) {
      return line->find(Line(":", controller, end).c_str()) != line->npos;
    };
    const bool is_unified = line->starts_with("0::");
    if (!is_unified && !names(":") && !names(",")) continue;
    string_view group = *line;
    group.remove_prefix(std::min(group.find('/'), group.size()));
    for (;; group = {group.data(), group.rfind('/')}) {
      visit(Line("/sys/fs/cgroup/", is_unified ? "" : controller, group), is_unified);
      if (group.find('/') == group.npos) break;
    }
  }
}

}  // namespace

uint64_t memory_limit() {
  struct sysinfo machine {};
  raw::call(SYS_sysinfo, &machine);
  uint64_t least = machine.totalram * machine.mem_unit;
  visit_groups("memory", [&](const Line& folder, bool is_unified) {
    const long limit = read_number(folder, is_unified ? "memory.max" : "memory.limit_in_bytes");
    if (limit > 0) least = std::min<uint64_t>(least, limit);
  });
  return least;
}

CpuQuota::CpuQuota() {
  uint64_t least = UINT64_MAX;
  visit_groups("cpu", [&](const Line& folder, bool is_unified) {
    const Line path(folder.c_str(), is_unified ? "/cpu.max" : "/cpu.cfs_quota_us");
    const long fd = raw::call(SYS_openat, AT_FDCWD, path.c_str(), O_RDONLY | O_CLOEXEC);
    if (fd < 0) return;
    const long period = is_unified ? 0 : read_number(folder, "cpu.cfs_period_us");
    const uint64_t limit = cpus_in(fd, period);
    of_others_ = std::min(of_others_, std::max(limit, least));
    if (limit >= least && file_.number() >= 0) {
      raw::call(SYS_close, fd);
    } else if (file_.adopt(fd) == 0) {
      least = limit;
      period_ = period;
    } else {
      of_others_ = std::min({of_others_, limit, least});
    }
  });
}

// pread moves no offset, so it does no harm if the number has just become the program's.
uint64_t CpuQuota::cpus() const { return std::min(of_others_, cpus_in(file_.number(), period_)); }

}  // namespace coshim::cgroup
