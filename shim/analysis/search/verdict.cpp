#include "shim/analysis/search/verdict.h"

#include <csignal>
#include <cstdio>
#include <cstring>
#include <utility>

namespace coshim::analysis {
namespace {

// One may read what another writes, or what it wrote itself the last time.
void explore_signal_handlers(World& world, Explorer& explorer) {
  Findings& findings = world.findings;
  SpanSet known;
  do {
    known = findings.signal_writes;
    for (int number = 1; number < NSIG; ++number) {
      struct sigaction action {};
      const auto handler =
          reinterpret_cast<uintptr_t>(sigaction(number, nullptr, &action) == 0 ? action.sa_handler : nullptr);
      if (world.image.module_at(handler) == nullptr || world.image.is_system_code(handler)) continue;
      findings.signal_changes_memory = false;
      const bool exited = std::exchange(findings.exits, false);
      explorer.explore_function(handler, Phase::kSignalHandler, number);
      const bool has_effect = findings.signal_changes_memory || findings.exits;
      findings.exits |= exited;
      findings.reads_clock |= findings.signal_changes_memory && number == SIGALRM;
      // One client's doing would be seen by whichever handler runs next.
      if (has_effect && (number == SIGPIPE || number == SIGURG || number == SIGIO))
        world.report.refuse("the handler of SIG%s, which a client can cause, sets a variable or exits",
                            sigabbrev_np(number));
    }
  } while (!known.covers(findings.signal_writes) && !world.report.has_obstacle());
}

void explore_exit_handlers(World& world, Explorer& explorer) {
  Image& image = world.image;
  Set<const code::Module*> modules = {image.module_at(world.site.return_address)};
  for (const Span span : world.findings.written) {
    if (!image.is_libc(span.begin)) modules.insert(image.module_at(span.begin));
  }
  modules.erase(nullptr);
  for (const code::Module* module : modules) {
    for (const auto& [function, argument] : find_exit_handlers(world, explorer.program(), *module)) {
      if (image.module_at(function) != nullptr) explorer.explore_function(function, Phase::kAlone, argument);
    }
  }
}

SpanSet memory_to_copy(World& world) {
  const Findings& findings = world.findings;
  SpanSet shared = findings.signal_writes;
  shared.add(findings.signal_reads);
  for (const FILE* stream : {stdout, stderr}) {  // setvbuf may have been given a static array.
    shared.add({reinterpret_cast<uintptr_t>(stream->_IO_buf_base),
                reinterpret_cast<uintptr_t>(stream->_IO_buf_end)});
  }
  SpanSet written = findings.written;
  for (const Span span : shared) {
    if (const auto address = written.first_in(span))
      world.report.refuse_data(*address, "is shared with a signal handler or with stdio");
    written.remove(span);
  }
  // For best effort: variables that carry over stay shared.
  for (const Span span : findings.carried) {
    if (!findings.buffers.first_in(span)) written.remove(span);
  }
  return written;
}

void list_scratch(World& world) {
  constexpr size_t kMostScratch = 1 << 20;
  Verdict& verdict = world.report.verdict;
  verdict.stack_write_end = world.site.stack_pointer;
  size_t total = 0;
  for (const Span span : memory_to_copy(world)) {
    if (world.image.is_stack(span.begin)) {
      verdict.stack_write_end = span.end;
    } else if ((total += span.size()) > kMostScratch) {
      world.report.refuse_data(span.begin, "is too large to copy for each connection");
    } else if (verdict.scratch_count == Verdict::kMaxScratch) {
      world.report.refuse("the loop writes too many separate variables");
    } else {
      verdict.scratch_ranges[verdict.scratch_count++] = {span.begin, span.size()};
    }
  }
  if (world.report.has_obstacle()) verdict.stack_write_end = world.site.stack_end;
}

}  // namespace

void reach_verdict(World& world, Explorer& explorer, Mode mode) {
  Report& report = world.report;
  const Findings& findings = world.findings;
  // FD_SET's index is bounded only if the runtime keeps descriptors below FD_SETSIZE.
  report.verdict.uses_select = world.image.imports(world.site.return_address, "select");
  explore_signal_handlers(world, explorer);
  explorer.explore_loop();
  if (findings.hands_on) return report.hand_on("a thread or an event loop takes the connection");
  if (!findings.returns_to_accept && !report.has_obstacle())
    return report.hand_on("accept is not called again");
  if (mode == Mode::kProve && report.has_obstacle()) return;

  if (findings.sleeps && findings.reads_clock)
    report.refuse("the loop both sleeps and reads the clock, as if to keep time");
  if (findings.exits && !report.has_obstacle()) explore_exit_handlers(world, explorer);
  list_scratch(world);
  if (!report.has_obstacle()) report.verdict.outcome = Outcome::kOverlap;
}

}  // namespace coshim::analysis
