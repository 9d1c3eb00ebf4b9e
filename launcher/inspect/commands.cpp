#include "launcher/inspect/commands.h"

#include <algorithm>

#include "launcher/inspect/queue.h"
#include "launcher/inspect/rows.h"
#include "launcher/inspect/stacks.h"
#include "launcher/inspect/stats.h"

namespace coshim::inspect {
namespace {

void explain_no_coroutines(const Heading& heading) {
  const std::string reason =
      heading.reason.empty() ? "coshim has started no thread for it, nor seen it serve one client at a time"
                             : heading.reason;
  fprintf(stderr, "coshim: process %d (%s) is %s, with no coroutines: %s\n", heading.pid,
          printable(heading.program).c_str(), heading.mode.c_str(), printable(reason).c_str());
}

void suggest_tree(const Selection& selection) {
  flush_output();
  if (const std::string hint = selection.tree_hint(); !hint.empty())
    fprintf(stderr, "coshim: %s\n", hint.c_str());
}

}  // namespace

void list(Format format) {
  Selection selection;
  const std::vector<Stats> all = read_stats(selection);
  if (format == Format::kJson) print_json(all, {}, true);
  if (format == Format::kPrometheus) print_prometheus(all);
  if (format == Format::kText) print_processes(all);
  selection.report_problems();
}

void ps(const Request& request) {
  Selection selection(request.pid, request.is_tree);
  std::vector<Listing> listings;
  std::set<pid_t> helpers;
  selection.visit([&](const Runtime& runtime) {
    Listing listing = {runtime.heading(), list_coroutines(runtime)};
    std::ranges::move(list_queued(runtime, helpers), std::back_inserter(listing.rows));
    sort_rows(listing.rows, request.order);
    listings.push_back(std::move(listing));
  });
  selection.report_problems();
  if (request.format == Format::kJson) return print_json(listings, request.is_tree);
  if (std::ranges::none_of(listings, &Heading::has_coroutines, &Listing::heading)) {
    explain_no_coroutines(listings[0].heading);
    return suggest_tree(selection);
  }
  const auto is_any_in = [&](const char* mode) {
    return std::ranges::any_of(listings, [&](const Listing& each) { return each.heading.mode == mode; });
  };
  std::vector<Row> rows;
  for (Listing& listing : listings) std::ranges::move(listing.rows, std::back_inserter(rows));
  sort_rows(rows, request.order);
  if (is_any_in("queue")) print_queue_totals(rows);
  print_lines(table_of(rows, {.pid = request.is_tree, .by_client = !is_any_in("threads")}));
  suggest_tree(selection);
}

void stacks(const Request& request) {
  const Runtime runtime(request.pid != 0 ? Process(request.pid) : Process(request.core_path));
  const Heading heading = runtime.heading();
  for (const Image& image : runtime.process().images()) {
    if (runtime.process().core() && image.inode == 0 && image.path.starts_with('/'))
      fprintf(stderr, "coshim: %s is missing or another build, so frames from it on are wrong\n",
              printable(image.path).c_str());
  }
  if (request.format == Format::kJson) return print_json(heading, collect_stacks(runtime));
  if (heading.mode == "queue") {
    fprintf(stderr,
            "coshim: process %d (%s) queues its clients, and has only the stack that a debugger shows\n",
            heading.pid, printable(heading.program).c_str());
  } else if (heading.has_coroutines()) {
    (request.format == Format::kFolded ? print_folded : print_stacks)(collect_stacks(runtime));
  } else {
    explain_no_coroutines(heading);
    if (request.pid != 0 && !Selection(request.pid, false).tree_hint().empty())
      fprintf(stderr, "coshim: its descendants have some: see coshim ps --tree %d\n", request.pid);
  }
}

void stats(const Request& request) {
  Selection selection(request.pid, request.is_tree);
  const std::vector<Stats> all = read_stats(selection);
  selection.report_problems();
  if (request.format == Format::kJson) return print_json(all, selection.left_out(), request.is_tree);
  if (request.format == Format::kPrometheus) return print_prometheus(all);
  print_counters(all, selection.left_out(), request.is_tree);
  suggest_tree(selection);
}

}  // namespace coshim::inspect
