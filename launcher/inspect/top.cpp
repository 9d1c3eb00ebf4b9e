// top: the difference between two samples, on a screen or as plain text.
#include <fmt/core.h>

#include <algorithm>

#include "launcher/inspect/commands.h"
#include "launcher/inspect/judgement.h"
#include "launcher/inspect/queue.h"
#include "launcher/inspect/rows.h"
#include "launcher/inspect/screen.h"
#include "launcher/inspect/stats.h"

namespace coshim::inspect {
namespace {

constexpr size_t kPlainRows = 10;

struct Sample {
  double time = seconds_on(CLOCK_MONOTONIC);
  std::vector<Stats> stats;
  std::vector<Row> rows;
  LeftOut left_out;
  std::string hint;

  explicit Sample(Selection& selection) : hint(selection.tree_hint()) {
    std::set<pid_t> helpers;
    stats = read_stats(selection, [&](const Runtime& runtime) {
      std::ranges::move(list_queued(runtime, helpers), std::back_inserter(rows));
      std::ranges::move(list_briefly(runtime), std::back_inserter(rows));
    });
    left_out = selection.left_out();
  }
};

// At spaces.
Lines wrap(const Lines& lines, size_t width) {
  Lines wrapped;
  for (std::string_view rest : lines) {
    for (size_t end = 0; rest.size() > width && (end = rest.rfind(' ', width)) != std::string_view::npos;
         rest.remove_prefix(end + 1))
      wrapped.emplace_back(rest.substr(0, end));
    wrapped.emplace_back(rest);
  }
  return wrapped;
}

class View {
 public:
  View(const Sample& before, const Sample& after, bool is_tree)
      : now_(after.stats),
        added_(total(growth(before.stats, after.stats))),
        rows_(after.rows),
        left_out_(after.left_out),
        hint_(after.hint),
        seconds_(after.time - before.time),
        is_tree_(is_tree) {
    std::map<std::pair<pid_t, uint64_t>, double> used;
    for (const Row& row : before.rows) used[{row.pid, row.id}] = row.cpu_seconds.value_or(0);
    for (Row& row : rows_) {
      if (!row.cpu_seconds || seconds_ <= 0) continue;
      row.cpu_share = std::clamp((*row.cpu_seconds - used[{row.pid, row.id}]) / seconds_, 0.0, 1.0);
    }
  }

  Lines plain(const std::string& order) { return join(head(), threads(order, kPlainRows), counters(true)); }

  // The threads get at least half of what the head leaves, and the counters that are zero no room at all.
  Lines fitted(const std::string& order, size_t width, size_t height) {
    Lines top = head();
    top.push_back(rows_.empty() ? "Keys: q quits."
                                : fmt::format("Sorted by {}. Keys: s sorts, q quits.", order));
    top = wrap(top, width);
    if (const size_t most = std::max<size_t>(rows_.empty() ? height : height / 2, 1); top.size() > most) {
      top.resize(most);
      top.back() += " >";
    }
    const Lines bottom = counters(false);
    const size_t room = height - std::min(height, top.size() + 2);
    const size_t rows = std::max((room + 1) / 2, room - std::min(room, bottom.size() + 1));
    return join(top, threads(order, rows), bottom);
  }

 private:
  static Lines join(Lines all, const Lines& second, const Lines& third) {
    for (const Lines* part : {&second, &third}) {
      if (!part->empty()) all.emplace_back();
      all.insert(all.end(), part->begin(), part->end());
    }
    return all;
  }

  std::string subject() const {
    const Heading& first = added_.heading;
    const std::string name = fmt::format("{} (pid {})", first.program, first.pid);
    const size_t others = now_.size() + left_out_.count() - 1;
    if (others == 0) return name + ", mode " + first.mode;
    std::map<std::string, size_t> counts;
    for (const Stats& each : now_) ++counts[each.heading.mode];
    Lines modes;
    for (const auto& [mode, count] : counts) modes.push_back(fmt::format("{} in {}", mode, count));
    return fmt::format("{} and {}; coshim's mode is {}", name, counted(others, "other process"),
                       joined(modes, ", "));
  }

  Lines head() const {
    const Heading& heading = added_.heading;
    Lines lines = {judge(now_, left_out_), subject()};
    if (!hint_.empty()) lines.push_back(hint_);
    if (now_.size() == 1 && !heading.reason.empty() && lines[0].find(heading.reason) == std::string::npos &&
        added_.dedicated.empty())
      lines.push_back(heading.reason);
    if (seconds_ > 0) {
      std::string& load = lines.emplace_back(fmt::format("CPU {:.0f}%", 100 * added_.cpu_seconds / seconds_));
      if (const auto busy = added_.loop_utilisation())
        load += fmt::format(", {} {:.0f}% busy", counted(added_["loops"], "loop"), 100 * *busy);
      if (const auto delay = added_.run_queue_delay())
        load += fmt::format(", run-queue delay {} us", rounded(*delay * 1e6));
    }
    for (const auto& [what, count] : added_.dedicated)
      lines.push_back(fmt::format("{} dedicated: a thread {}", count, what));
    for (std::string& line : lines) line = printable(line);
    return lines;
  }

  Lines threads(const std::string& order, size_t most) {
    if (rows_.empty()) return {};
    sort_rows(rows_, order);
    return table_of(std::span(rows_).first(std::min(most, rows_.size())),
                    {.pid = is_tree_, .cpu_share = true});
  }

  Lines counters(bool with_zeros) const {
    if (std::ranges::none_of(now_, &Heading::has_coroutines, &Stats::heading)) return {};
    std::vector<Lines> rows = {{"COUNTER", "             NOW", "PER SECOND"}};
    for (const Counter& counter : total(now_).counters) {
      if (counter.value == 0 && !with_zeros) continue;
      const bool has_rate = seconds_ > 0 && !counter.is_gauge();
      rows.push_back({printable(counter.name), std::to_string(counter.value),
                      has_rate ? fmt::format("{:.1f}", double(added_[counter.name]) / seconds_) : "-"});
    }
    return tabulate("<>>", rows);
  }

  std::vector<Stats> now_;
  Stats added_;
  std::vector<Row> rows_;
  LeftOut left_out_;
  std::string hint_;
  double seconds_;
  bool is_tree_;
};

// Keeps the screen drawn until the time has come. False if the user quits.
bool attend(Screen& screen, View& view, std::string& order, double until) {
  for (double left = 0; (left = until - seconds_on(CLOCK_MONOTONIC)) > 0;) {
    screen.draw(view.fitted(order, screen.width(), screen.height()));
    const int key = tolower(static_cast<unsigned char>(screen.wait(left)));
    if (key == 'q') return false;
    if (key == 's') order = kOrders[(std::ranges::find(kOrders, order) - kOrders + 1) % std::size(kOrders)];
  }
  return true;
}

}  // namespace

void top(const Request& request, double interval_seconds, uint64_t count) {
  setvbuf(stdout, nullptr, _IOFBF, BUFSIZ);
  Selection selection(request.pid, request.is_tree);
  Sample last(selection);
  View view(last, last, request.is_tree);
  std::string order = request.order.empty() ? "cpu" : request.order;
  std::string ending;
  std::unique_ptr<Screen> screen = Screen::open();
  for (uint64_t shown = 0; count == 0 || shown < count; ++shown) {
    if (!screen) sleep_for(interval_seconds);
    if (screen && !attend(*screen, view, order, seconds_on(CLOCK_MONOTONIC) + interval_seconds)) break;
    try {
      Sample next(selection);
      view = View(last, next, request.is_tree);
      last = std::move(next);
    } catch (const Failure& end) {
      const bool is_there = read_stat(proc_path(request.pid, "stat")).has_value();
      ending = is_there ? end.what() : fmt::format("process {} has exited", request.pid);
      break;
    }
    if (screen) continue;
    if (shown != 0) fmt::print("\n");
    print_lines(view.plain(order));
    flush_output();
  }
  if (screen) {
    // The last view stays in sight, above the prompt.
    const size_t width = screen->width(), height = screen->height() - 1;
    screen.reset();
    Lines lines = view.fitted(order, width, height);
    lines.resize(std::min(lines.size(), height));
    for (std::string& line : lines) line = cut_to(width, line);
    print_lines(lines);
    flush_output();
  }
  selection.report_problems();
  if (!ending.empty()) fmt::print(stderr, "coshim: {}\n", ending);
}

}  // namespace coshim::inspect
