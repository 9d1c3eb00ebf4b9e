#include "launcher/inspect/rows.h"

#include <pthread.h>

#include <algorithm>
#include <unordered_set>

#include "launcher/inspect/descriptors.h"
#include "launcher/inspect/kernel_thread.h"
#include "launcher/inspect/symbols.h"

namespace coshim::inspect {
namespace {

double seconds_between(int64_t start, int64_t end) { return end > start ? double(end - start) / 1e9 : 0; }

// Only the number of a descriptor and the address of a futex.
Wait wait_of_parked(const std::string& reason, uintptr_t object) {
  constexpr std::string_view kOnDescriptor[] = {"accept", "connect", "read", "write", "poll"};
  Wait wait;
  wait.reason = reason;
  if (reason == "futex") wait.address = object;
  if (std::ranges::count(kOnDescriptor, reason) != 0 && static_cast<int>(object) >= 0)
    wait.descriptor.emplace().number = static_cast<int>(object);
  return wait;
}

std::optional<double> seconds_left(const Runtime& runtime, const Task& task) {
  const auto deadline = static_cast<int64_t>(task[runtime.layout().task_deadline]);
  if (deadline == INT64_MAX) return std::nullopt;
  const bool is_real_time = task[runtime.layout().task_deadline_is_real_time] != 0;
  return seconds_between(is_real_time ? nanoseconds_on(CLOCK_REALTIME) : runtime.process().monotonic_now(),
                         deadline);
}

// Tells a join and a mutex from other futexes, by the thread that each names.
class Futexes {
 public:
  Futexes(const Runtime& runtime, const std::vector<Task>& tasks) : process_(runtime.process()) {
    for (const Task& task : tasks) {
      if (!task.is_thread) continue;
      ids_.insert(runtime.id_of(task));
      id_words_[task[runtime.layout().thread_id_word]] = runtime.id_of(task);
    }
  }

  void explain(Wait& wait) const {
    pthread_mutex_t mutex{};
    if (const auto joined = id_words_.find(wait.address); joined != id_words_.end()) {
      wait.reason = "join";
      wait.thread = joined->second;
    } else if (process_.read(wait.address, mutex) && mutex.__data.__lock != 0 && mutex.__data.__nusers != 0 &&
               ids_.contains(mutex.__data.__owner)) {
      wait.reason = "mutex";
      wait.thread = mutex.__data.__owner;
    }
  }

 private:
  const Process& process_;
  std::unordered_set<uint64_t> ids_;
  std::unordered_map<uintptr_t, uint64_t> id_words_;
};

// A thread is charged at the end of each turn, and one that is alone on its kernel thread has long turns.
double cpu_seconds_in_turn(const Runtime& runtime, const Task& task, const Row& row) {
  const Description& layout = runtime.layout();
  const std::string used =
      runtime.process().read_entry("task/" + std::to_string(row.kernel_thread) + "/schedstat");
  const int64_t charged = runtime.read(task[layout.task_loop], layout.worker_cpu_charged);
  return std::min(seconds_between(charged, atoll(used.c_str())), row.seconds.value_or(0));
}

std::vector<Row> rows_of(const Runtime& runtime, const std::vector<Task>& tasks) {
  const Futexes futexes(runtime, tasks);
  std::vector<Row> rows;
  for (const Task& task : tasks) {
    Row& row = rows.emplace_back(summarise(runtime, task));
    if (row.state == "waiting") row.wait.seconds_left = seconds_left(runtime, task);
    if (row.wait.address != 0) futexes.explain(row.wait);
  }
  return rows;
}

}  // namespace

Row summarise(const Runtime& runtime, const Task& task) {
  const Description& layout = runtime.layout();
  Row row = {runtime.id_of(task), runtime.name_of(task), "ready", {}, {}, ""};
  row.pid = runtime.process().pid();
  row.dedicated = runtime.dedication_of(task);
  if (task[layout.task_on_cpu] || !row.dedicated.empty()) row.kernel_thread = runtime.kernel_thread_of(task);
  uint64_t since = task[layout.task_last_ran];
  if (const std::string reason = runtime.wait_reason_of(task); !reason.empty()) {
    row.state = "waiting";
    row.wait = wait_of_parked(reason, task[layout.task_wait_object]);
  } else if (task[layout.task_on_cpu]) {
    row.state = "running";
    since = runtime.read(task[layout.task_loop], layout.loop_turn_began);
    if (const auto call = blocked_call(runtime.process(), row.kernel_thread)) {
      row.state = "blocked";
      row.wait.reason = call->name();
      if (row.wait.reason == "futex") row.wait.address = call->first_argument;
      if (call->is_on_descriptor()) row.wait.descriptor.emplace().number = call->first_argument;
    }
  }
  if (since != 0) row.seconds = seconds_between(since, runtime.process().monotonic_now());
  if (task.is_thread) {
    row.cpu_seconds = double(task[layout.thread_cpu_time]) / 1e9 +
                      (task[layout.task_on_cpu] ? cpu_seconds_in_turn(runtime, task, row) : 0);
  }
  return row;
}

std::vector<Row> list_briefly(const Runtime& runtime) { return rows_of(runtime, runtime.tasks()); }

std::vector<Row> list_coroutines(const Runtime& runtime) {
  const std::vector<Task> tasks = runtime.tasks();
  std::vector<Row> rows = rows_of(runtime, tasks);
  Descriptors descriptors(runtime.process());
  Symbols symbols(runtime.process());
  for (size_t i = 0; i < rows.size(); ++i) {
    Row& row = rows[i];
    if (const auto client = runtime.client_of(tasks[i])) row.client = descriptors.describe(*client).peer;
    if (row.wait.descriptor) row.wait.descriptor = descriptors.describe(row.wait.descriptor->number);
    if (row.wait.address != 0) row.wait.symbol = symbols.variable_at(row.wait.address);
  }
  return rows;
}

void sort_rows(std::vector<Row>& rows, std::string_view order) {
  std::ranges::stable_sort(rows, [&](const Row& a, const Row& b) {
    if (order == "cpu") return std::tie(a.cpu_share, a.cpu_seconds) > std::tie(b.cpu_share, b.cpu_seconds);
    if (order == "for") return a.seconds > b.seconds;
    if (order == "name") return std::tie(a.name, a.client) < std::tie(b.name, b.client);
    if (order == "state") return a.state < b.state;
    return order == "id" && a.id < b.id;
  });
}

}  // namespace coshim::inspect
