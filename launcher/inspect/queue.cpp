#include "launcher/inspect/queue.h"

#include <algorithm>

#include "launcher/inspect/descriptors.h"

namespace coshim::inspect {
namespace {

// By the value of job_state.
enum JobState { kOther, kHeld, kReady, kDraining };

// A helper ends when it has nothing to do, and its number may then be any other process's.
template <class Visitor>
void visit_helpers(const Runtime& runtime, std::set<pid_t>& seen, Visitor visit) {
  const Field helpers = runtime.layout().status_helpers;
  for (uint32_t at = 0; at < helpers.size; at += sizeof(pid_t)) {
    const pid_t id = runtime.read(runtime.layout().status.value, {helpers.offset + at, sizeof id});
    const pid_t pid = id != 0 ? runtime.process().find_neighbour(id, kHelperName) : 0;
    try {
      if (pid != 0 && seen.insert(pid).second) visit(Runtime(pid));
    } catch (const ProcessGone&) {
      continue;
    }
  }
}

void add_rows(const Runtime& helper, std::vector<Row>& rows) {
  const Description& layout = helper.layout();
  Descriptors descriptors(helper.process());
  const int64_t now = helper.process().monotonic_now();
  for (const Task& job : helper.jobs()) {
    const uint64_t state = job[layout.job_state];
    if (state == kOther) continue;
    Row& row = rows.emplace_back();
    row.id = job[layout.job_id];
    row.pid = helper.process().pid();
    row.name = kHelperName;
    row.state = state == kHeld ? "held" : state == kReady ? "ready" : "draining";
    row.seconds = double(std::max<int64_t>(now - job[layout.job_since], 0)) / 1e9;
    row.wait.reason = state == kHeld ? "read" : state == kReady ? "worker" : "write";
    if (const int64_t limit = job[layout.job_limit]; state == kHeld && limit != INT64_MAX)
      row.wait.seconds_left = std::max(double(limit) / 1e9 - *row.seconds, 0.0);
    row.client = descriptors.describe(job[layout.job_fd]).peer;
    row.bytes = job[layout.job_bytes];
  }
}

}  // namespace

std::vector<Row> list_queued(const Runtime& runtime, std::set<pid_t>& seen) {
  std::vector<Row> rows;
  add_rows(runtime, rows);
  visit_helpers(runtime, seen, [&](const Runtime& helper) { add_rows(helper, rows); });
  return rows;
}

std::vector<Counter> counters_with_helpers(const Runtime& runtime, std::set<pid_t>& seen) {
  std::vector<Counter> all = runtime.counters();
  const auto value_of = [](std::vector<Counter>& counters, const char* name) -> uint64_t& {
    return std::ranges::find(counters, name, &Counter::name)->value;
  };
  visit_helpers(runtime, seen, [&](const Runtime& helper) {
    std::vector<Counter> theirs = helper.counters();
    for (const char* name : {"coroutines", "held_clients", "buffered_bytes"})
      value_of(all, name) += value_of(theirs, name);
    uint64_t& finished = value_of(all, "coroutines_finished");
    finished -= std::min(finished, value_of(theirs, "coroutines"));
  });
  return all;
}

}  // namespace coshim::inspect
