#include "launcher/inspect/commands.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <cstring>

#include "launcher/inspect/queue.h"
#include "launcher/inspect/rows.h"
#include "launcher/inspect/stacks.h"

namespace coshim::inspect {
namespace {

// False, having said why, for a process that has no coroutines to show.
bool has_coroutines(const Heading& heading) {
  if (heading.mode != "idle" && heading.mode != "native") return true;
  const std::string reason = heading.reason.empty()
                                 ? "it has not started a thread, or been seen to serve one client at a time"
                                 : heading.reason;
  fprintf(stderr, "coshim: process %d (%s) is %s, with no coroutines: %s\n", heading.pid,
          printable(heading.program).c_str(), heading.mode.c_str(), printable(reason).c_str());
  return false;
}

void sleep_for(double seconds) {
  timespec span = {static_cast<time_t>(seconds), static_cast<long>(fmod(seconds, 1) * 1e9)};
  nanosleep(&span, nullptr);
}

}  // namespace

void ps(pid_t pid, Format format) {
  const Runtime runtime(pid);
  const Heading heading = runtime.heading();
  std::vector<Row> rows = list_coroutines(runtime);
  std::ranges::move(list_queued(runtime), std::back_inserter(rows));
  if (format == Format::kJson) return print_json(heading, rows);
  if (has_coroutines(heading)) print_table(heading, rows);
}

void stacks(pid_t pid, Format format) {
  const Runtime runtime(pid);
  const Heading heading = runtime.heading();
  if (format == Format::kJson) return print_json(heading, collect_stacks(runtime));
  if (heading.mode == "queue") {
    fprintf(stderr,
            "coshim: process %d (%s) queues its clients, and has only the stack that a debugger shows\n",
            heading.pid, printable(heading.program).c_str());
  } else if (has_coroutines(heading)) {
    (format == Format::kFolded ? print_folded : print_stacks)(collect_stacks(runtime));
  }
}

void stats(pid_t pid, Format format) {
  const Runtime runtime(pid);
  if (format == Format::kJson) return print_json(runtime.heading(), counters_with_helpers(runtime));
  (format == Format::kPrometheus ? print_prometheus : print_counters)(runtime.heading(),
                                                                      counters_with_helpers(runtime));
}

void top(pid_t pid, double interval_seconds, uint64_t count) {
  // No mode of the terminal is changed, so there is nothing to restore however we end.
  constexpr char kClearScreen[] = "\x1b[H\x1b[J";
  const char* terminal = getenv("TERM");
  const bool redraws = isatty(STDOUT_FILENO) && terminal && strcmp(terminal, "dumb") != 0;
  setvbuf(stdout, nullptr, _IOFBF, BUFSIZ);

  const Runtime runtime(pid);
  std::vector<Counter> before = counters_with_helpers(runtime);
  int64_t then = nanoseconds_on(CLOCK_MONOTONIC);
  if (redraws) {
    fputs(kClearScreen, stdout);
    print_rates(runtime.heading(), before, before, 0);
  }
  try {
    for (uint64_t shown = 0; (count == 0 || shown < count) && fflush(stdout) == 0; ++shown) {
      sleep_for(interval_seconds);
      std::vector<Counter> after = counters_with_helpers(runtime);
      const int64_t now = nanoseconds_on(CLOCK_MONOTONIC);
      const Heading heading = runtime.heading();
      fputs(redraws ? kClearScreen : shown != 0 ? "\n" : "", stdout);
      print_rates(heading, before, after, double(now - then) / 1e9);
      before = std::move(after);
      then = now;
    }
  } catch (const ProcessGone& end) {
    fprintf(stderr, "coshim: %s\n", end.what());
  }
  if (ferror(stdout)) throw Failure(kExitFailed, std::string("cannot write the output: ") + strerror(errno));
}

}  // namespace coshim::inspect
