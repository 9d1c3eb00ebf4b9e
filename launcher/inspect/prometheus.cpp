// Prometheus's text format, which wants all the samples of a metric together, and times in seconds.
#include <fmt/core.h>

#include "launcher/failure.h"
#include "launcher/inspect/report.h"

namespace coshim::inspect {
namespace {

const std::map<std::string, std::string> kHelp = {
    {"coroutines", "Threads, connections or queued clients that are coroutines now."},
    {"coroutines_started", "Coroutines that have started."},
    {"coroutines_finished", "Coroutines that have ended."},
    {"preemptions", "Turns that were cut short."},
    {"handoffs", "Loops passed to another kernel thread, because a turn lasted."},
    {"trapped_calls", "System calls served by way of a signal."},
    {"signals_delivered", "Signal handlers started in threads."},
    {"dedicated_threads", "Threads that were given a kernel thread of their own."},
    {"kernel_threads", "Kernel threads behind the program's threads."},
    {"kernel_threads_peak", "The most kernel threads that there have been."},
    {"holds", "Stalled clients that were handed to a helper."},
    {"drains", "Replies to slow readers that were handed to a helper."},
    {"dry_runs", "Forked copies that tried a client."},
    {"held_clients", "Stalled clients in the helpers."},
    {"buffered_bytes", "Bytes of replies in the helpers."},
    {"contended_locks", "Times that one of the runtime's locks was found taken."},
    {"loops", "Loops that may run at once."},
    {"turns", "Times that a coroutine ran."},
    {"parks", "Times that a coroutine waited."},
    {"polls", "Looks at epoll."},
    {"sleeps", "Waits of a loop that had nothing to run."},
    {"steals", "Times that a loop took work from another."},
    {"wake_ups", "Times that a loop was woken to look for work."},
    {"busy_ns", "Time that loops spent running coroutines."},
    {"queued_ns", "Time that coroutines spent in run queues."},
};

std::string label(const char* name, const std::string& value) {
  std::string escaped;
  for (const char c : printable(value))
    escaped += c == '\\' || c == '"' ? std::string{'\\', c} : std::string{c};
  return fmt::format(",{}=\"{}\"", name, escaped);
}

void introduce(const std::string& metric, const char* type, const std::string& help) {
  fmt::print("# HELP coshim_{0} {1}\n# TYPE coshim_{0} {2}\n", metric, help, type);
}

template <class Number>
void sample(const std::string& metric, const Stats& stats, const std::string& labels, Number value) {
  fmt::print("coshim_{}{{pid=\"{}\"{}}} {}\n", metric, stats.heading.pid, labels, value);
}

void print_counter(const Counter& counter, const std::vector<Stats>& all) {
  const bool is_time = counter.name.ends_with("_ns");
  std::string metric = printable(counter.name);
  if (is_time) metric.replace(metric.size() - 2, 2, "seconds");
  if (!counter.is_gauge()) metric += "_total";
  const auto help = kHelp.find(counter.name);
  introduce(metric, counter.is_gauge() ? "gauge" : "counter",
            help != kHelp.end() ? help->second : "See inspecting.md.");
  for (const Stats& stats : all) {
    const uint64_t value = stats[counter.name];
    is_time ? sample(metric, stats, "", double(value) / 1e9) : sample(metric, stats, "", value);
  }
}

}  // namespace

void print_prometheus(const std::vector<Stats>& all) {
  introduce("info", "gauge", "What coshim does in a process, and the reason for any fall-back.");
  for (const Stats& stats : all) {
    const Heading& heading = stats.heading;
    sample("info", stats,
           label("program", heading.program) + label("version", heading.version) +
               label("mode", heading.mode) + label("reason", heading.reason),
           1);
  }
  if (all.empty()) return;
  introduce("cpu_seconds_total", "counter", "CPU time of the process.");
  for (const Stats& stats : all) sample("cpu_seconds_total", stats, "", stats.cpu_seconds);
  introduce("own_kernel_threads", "gauge", "Threads that have a kernel thread of their own now.");
  for (const Stats& stats : all) {
    for (const auto& [what, count] : stats.dedicated)
      sample("own_kernel_threads", stats, label("reason", what), count);
  }
  for (const Counter& counter : all[0].counters) print_counter(counter, all);
}

}  // namespace coshim::inspect
