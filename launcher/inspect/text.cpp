// Every format but JSON. Whatever came from the process passes through printable().
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "launcher/failure.h"
#include "launcher/inspect/report.h"

namespace coshim::inspect {
namespace {

std::string duration(double seconds) {
  const auto whole = static_cast<int64_t>(seconds);
  if (seconds < 1) return fmt::format("{}ms", static_cast<int>(seconds * 1000));
  if (seconds < 60) return fmt::format("{}.{}s", whole, static_cast<int>(seconds * 10) % 10);
  if (seconds < 3600) return fmt::format("{}m{:02}s", whole / 60, whole % 60);
  if (seconds < 86400) return fmt::format("{}h{:02}m", whole / 3600, whole / 60 % 60);
  return fmt::format("{}d{:02}h", whole / 86400, whole / 3600 % 24);
}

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
  std::string text = fmt::format("{} coroutine{}", rows.size(), rows.size() == 1 ? "" : "s");
  for (const auto& [state, count] : states)
    text += states.size() == 1 ? ", " + state : fmt::format(", {} {}", count, state);
  for (size_t i = 0; i < std::min(rows.size(), kMostNamed); ++i)
    text += fmt::format("{} {} {}", i == 0 ? ':' : ',', rows[i].id, rows[i].name);
  return printable(text) + (rows.size() > kMostNamed ? ", ..." : "");
}

std::string label(const std::string& value) {
  std::string escaped;
  for (const char c : printable(value))
    escaped += c == '\\' || c == '"' ? std::string{'\\', c} : std::string{c};
  return escaped;
}

}  // namespace

void print_table(const Heading& heading, const std::vector<Row>& rows) {
  if (heading.mode == "queue") {
    uint64_t held = 0, buffered = 0;
    for (const Row& row : rows) row.state == "draining" ? buffered += row.bytes.value_or(0) : ++held;
    fmt::print("mode queue: {} held client{}, {} buffered bytes\n", held, held == 1 ? "" : "s", buffered);
  }
  const bool by_client = heading.mode != "threads";
  const auto name_of = [&](const Row& row) {
    const std::string& name = by_client || row.bytes ? row.client : row.name;
    return name.empty() ? "-" : printable(name);
  };
  size_t width = 6;
  for (const Row& row : rows) width = std::max(width, name_of(row).size());
  static constexpr char kLine[] = "{:>9}  {:<{}}  {:<8}  {:>7}  {}\n";
  fmt::print(kLine, "ID", by_client ? "CLIENT" : "NAME", width, "STATE", "FOR", "WAITS FOR");
  for (const Row& row : rows) {
    fmt::print(kLine, row.id, name_of(row), width, row.state, row.seconds ? duration(*row.seconds) : "-",
               describe(row.wait) + (row.bytes ? fmt::format(", {} bytes", *row.bytes) : ""));
  }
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

void print_counters(const Heading& heading, const std::vector<Counter>& counters) {
  fmt::print("mode {}\n", printable(heading.mode));
  if (!heading.reason.empty()) fmt::print("reason {}\n", printable(heading.reason));
  for (const Counter& counter : counters) fmt::print("{} {}\n", printable(counter.name), counter.value);
}

void print_prometheus(const Heading& heading, const std::vector<Counter>& counters) {
  fmt::print("# TYPE coshim_info gauge\n");
  fmt::print("coshim_info{{pid=\"{}\",program=\"{}\",version=\"{}\",mode=\"{}\",reason=\"{}\"}} 1\n",
             heading.pid, label(heading.program), label(heading.version), label(heading.mode),
             label(heading.reason));
  for (const Counter& counter : counters) {
    fmt::print("# TYPE coshim_{0}{1} {2}\ncoshim_{0}{1}{{pid=\"{3}\"}} {4}\n", printable(counter.name),
               counter.is_level() ? "" : "_total", counter.is_level() ? "gauge" : "counter", heading.pid,
               counter.value);
  }
}

void print_rates(const Heading& heading, const std::vector<Counter>& before,
                 const std::vector<Counter>& after, double seconds) {
  fmt::print("{} (pid {}), mode {}\n", printable(heading.program), heading.pid, printable(heading.mode));
  if (!heading.reason.empty()) fmt::print("{}\n", printable(heading.reason));
  fmt::print("{:<24}{:>16}{:>14}\n", "COUNTER", "NOW", "PER SECOND");
  for (size_t i = 0; i < after.size(); ++i) {
    const double growth = after[i].value - std::min(before[i].value, after[i].value);
    const bool has_rate = seconds > 0 && !after[i].is_level();
    fmt::print("{:<24}{:>16}{:>14}\n", printable(after[i].name), after[i].value,
               has_rate ? fmt::format("{:.1f}", growth / seconds) : "-");
  }
}

}  // namespace coshim::inspect
