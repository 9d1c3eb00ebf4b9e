#include "shim/status/cgroup.h"

#include <algorithm>
#include <charconv>

#include "core/message.h"
#include "shim/status/text_file.h"

namespace coshim::cgroup {
namespace {

using std::string_view;

// The numbers on the first line of a file. What is missing or not a number, as "max", is 0.
std::pair<long, long> read_numbers(const Line& folder, const char* name) {
  TextFile file(Line(folder.c_str(), "/", name).c_str());
  const string_view line = file.next_line().value_or("");
  std::pair<long, long> numbers;
  const char* next = std::from_chars(line.begin(), line.end(), numbers.first).ptr;
  if (next != line.end()) std::from_chars(next + 1, line.end(), numbers.second);
  return numbers;
}

// The least positive result of read(folder, is_unified). A container sees its own group as the root.
template <class Read>
uint64_t least_limit(const char* controller, Read read) {
  uint64_t least = UINT64_MAX;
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
      const long limit = read(Line("/sys/fs/cgroup/", is_unified ? "" : controller, group), is_unified);
      if (limit > 0) least = std::min<uint64_t>(least, limit);
      if (group.find('/') == group.npos) break;
    }
  }
  return least;
}

}  // namespace

uint64_t cpu_limit() {
  return least_limit("cpu", [](const Line& folder, bool is_unified) {
    auto [quota, period] = read_numbers(folder, is_unified ? "cpu.max" : "cpu.cfs_quota_us");
    if (!is_unified && quota > 0) period = read_numbers(folder, "cpu.cfs_period_us").first;
    return quota > 0 && period > 0 ? (quota + period - 1) / period : 0;
  });
}

uint64_t memory_limit() {
  return least_limit("memory", [](const Line& folder, bool is_unified) {
    return read_numbers(folder, is_unified ? "memory.max" : "memory.limit_in_bytes").first;
  });
}

}  // namespace coshim::cgroup
