// The formats for people. Whatever came from the process passes through printable().
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "launcher/failure.h"
#include "launcher/inspect/judgement.h"
#include "launcher/inspect/report.h"

namespace coshim::inspect {
namespace {

std::string describe(const Wait& wait) {
  std::string text = wait.reason;
  if (const auto& descriptor = wait.descriptor) {
    text += fmt::format(" fd {}", descriptor->number);
    for (const std::string& part : {descriptor->kind, descriptor->local})
      text += part.empty() ? "" : ' ' + part;
    if (!descriptor->peer.empty()) text += " peer " + descriptor->peer;
  }
  if (wait.reason == "join") {
    text += fmt::format(" {}", wait.thread);
  } else if (wait.address != 0) {
    text += wait.symbol.empty() ? fmt::format(" {:#x}", wait.address) : ' ' + wait.symbol;
    if (wait.thread != 0) text += fmt::format(" held by {}", wait.thread);
  }
  if (wait.seconds_left) text += fmt::format(", {} left", duration(*wait.seconds_left));
  return text.empty() ? "-" : printable(text);
}

std::string place_in_module(const Frame& frame) {
  if (frame.module.empty()) return fmt::format("{:#x}", frame.address);
  return fmt::format("{}+{:#x}", frame.module.substr(frame.module.rfind('/') + 1), frame.offset);
}

std::string describe(const Frame& frame) {
  const std::string place =
      frame.file.empty() ? "in " + place_in_module(frame) : fmt::format("at {}:{}", frame.file, frame.line);
  return printable(fmt::format("{} {}{}", frame.function.empty() ? "??" : frame.function, place,
                               frame.is_inlined ? " (inlined)" : ""));
}

// Such as "3 coroutines, waiting (read): 12 worker, 13 worker, 14 worker".
std::string describe(const std::vector<Row>& rows) {
  constexpr size_t kMostNamed = 4;
  std::map<std::string, size_t> states;
  for (const Row& row : rows)
    ++states[row.state + (row.wait.reason.empty() ? "" : " (" + row.wait.reason + ")")];
  std::string text = counted(rows.size(), "coroutine");
  for (const auto& [state, count] : states)
    text += states.size() == 1 ? ", " + state : fmt::format(", {} {}", count, state);
  for (size_t i = 0; i < std::min(rows.size(), kMostNamed); ++i)
    text += fmt::format("{} {} {}", i == 0 ? ':' : ',', rows[i].id, rows[i].name);
  return printable(text) + (rows.size() > kMostNamed ? ", ..." : "");
}

std::string or_dash(const std::optional<double>& seconds) { return seconds ? duration(*seconds) : "-"; }

void print_counters(const Stats& stats) {
  fmt::print("judgement {}\n", printable(judge(stats)));
  fmt::print("mode {}\n", printable(stats.heading.mode));
  if (!stats.heading.reason.empty()) fmt::print("reason {}\n", printable(stats.heading.reason));
  for (const Counter& counter : stats.counters) fmt::print("{} {}\n", printable(counter.name), counter.value);
  if (const auto busy = stats.loop_utilisation()) fmt::print("loop_utilisation {:.3f}\n", *busy);
  if (const auto delay = stats.run_queue_delay()) fmt::print("run_queue_delay_us {:.1f}\n", *delay * 1e6);
  for (const auto& [what, count] : stats.dedicated)
    fmt::print("dedicated {} because a thread {}\n", count, printable(what));
}

}  // namespace

Lines table_of(std::span<const Row> rows, Columns columns) {
  std::vector<Lines> cells;
  const auto add = [&](Lines line) {
    if (!columns.cpu_share) line.erase(line.end() - 3);
    if (!columns.pid) line.erase(line.begin());
    cells.push_back(std::move(line));
  };
  add({"PID", "       ID", columns.by_client ? "CLIENT" : "NAME", "STATE", "FOR", "CPU", "%CPU", "KTHREAD",
       "WAITS FOR"});
  for (const Row& row : rows) {
    const std::string& name = columns.by_client || row.bytes ? row.client : row.name;
    std::string details = describe(row.wait);
    if (row.bytes) details += fmt::format(", {} bytes", *row.bytes);
    if (!row.dedicated.empty()) details += fmt::format(" (dedicated: it {})", printable(row.dedicated));
    add({std::to_string(row.pid), std::to_string(row.id), name.empty() ? "-" : printable(name), row.state,
         or_dash(row.seconds), or_dash(row.cpu_seconds),
         row.cpu_share ? fmt::format("{:.1f}", 100 * *row.cpu_share) : "-",
         row.kernel_thread != 0 ? std::to_string(row.kernel_thread) : "-", details});
  }
  return tabulate(fmt::format("{}><<>>{}><", columns.pid ? ">" : "", columns.cpu_share ? ">" : ""), cells);
}

void print_queue_totals(const std::vector<Row>& rows) {
  uint64_t held = 0, buffered = 0;
  for (const Row& row : rows) {
    if (row.bytes) row.state == "draining" ? buffered += *row.bytes : ++held;
  }
  fmt::print("mode queue: {}, {} buffered bytes\n", counted(held, "held client"), buffered);
}

void print_stacks(const std::vector<Stack>& stacks) {
  for (const Stack& stack : stacks) {
    fmt::print("{}{}\n", &stack == stacks.data() ? "" : "\n", describe(stack.coroutines));
    int depth = 0;
    for (const Frame& frame : stack.frames) fmt::print("  #{:<3}{}\n", depth++, describe(frame));
    if (!stack.problem.empty()) fmt::print("  ({})\n", stack.problem);
  }
}

void print_folded(const std::vector<Stack>& stacks) {
  std::map<std::string, size_t> counts;
  for (const Stack& stack : stacks) {
    std::string line = stack.problem.empty() ? "" : ";[unknown]";
    for (auto frame = stack.frames.rbegin(); frame != stack.frames.rend(); ++frame) {
      std::string name = printable(frame->function.empty() ? place_in_module(*frame) : frame->function);
      std::ranges::replace(name, ';', ':');
      line += ';' + name;
    }
    counts[line.erase(0, 1)] += stack.coroutines.size();
  }
  for (const auto& [line, count] : counts) fmt::print("{} {}\n", line, count);
}

void print_counters(const std::vector<Stats>& all, LeftOut left_out, bool as_list) {
  if (!as_list) return print_counters(all[0]);
  fmt::print("judgement {}\n", printable(judge(all, left_out)));
  for (const Stats& stats : all) {
    fmt::print("\npid {}\nprogram {}\n", stats.heading.pid, printable(stats.heading.program));
    print_counters(stats);
  }
}

void print_processes(const std::vector<Stats>& all) {
  std::vector<Lines> cells = {{"PID", "PARENT", "PROGRAM", "MODE", "JUDGEMENT"}};
  for (const Stats& stats : all) {
    cells.push_back({std::to_string(stats.heading.pid), std::to_string(stats.parent),
                     printable(stats.heading.program), printable(stats.heading.mode),
                     printable(judge(stats))});
  }
  print_lines(tabulate(">><<<", cells));
}

}  // namespace coshim::inspect
