// A preload whose accept prints the analysis's verdict, as "name value" lines, and ends the program.
// With PROBE_BEST_EFFORT set, it asks in that mode.
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <cstdlib>

#include "shim/x86_64/analysis/analysis.h"

extern "C" void* __libc_stack_end;

struct SavedRegisters {
  uintptr_t rbx, rbp, r12, r13, r14, r15, return_address;
};

extern "C" [[gnu::visibility("hidden")]] void report_verdict(int listener, uintptr_t address,
                                                             uintptr_t length, const SavedRegisters* saved) {
  using namespace coshim::analysis;
  const AcceptSite site = {saved->return_address,
                           reinterpret_cast<uintptr_t>(saved + 1),
                           saved->rbx,
                           saved->rbp,
                           saved->r12,
                           saved->r13,
                           saved->r14,
                           saved->r15,
                           listener,
                           address,
                           length,
                           reinterpret_cast<uintptr_t>(__libc_stack_end)};
  static Verdict verdict;
  const auto start = std::chrono::steady_clock::now();
  analyse(site, getenv("PROBE_BEST_EFFORT") != nullptr ? Mode::kBestEffort : Mode::kProve, verdict);
  const std::chrono::duration<double, std::milli> taken = std::chrono::steady_clock::now() - start;

  const char* const outcomes[] = {"overlap", "hands-on", "serial"};
  printf("\nverdict %s\nreason %s\n", outcomes[static_cast<int>(verdict.outcome)], verdict.reason);
  for (const Range& range : verdict.scratch()) printf("scratch %#lx %zu\n", range.begin, range.size);
  printf("stack %lu\n", verdict.stack_write_end - site.stack_pointer);
  printf("notes%s%s%s%s%s\n", verdict.reads_signal_flag ? " signal-flag" : "", verdict.forks ? " forks" : "",
         verdict.waits_for_any_child ? " any-child" : "", verdict.uses_select ? " select" : "",
         verdict.calls_daemons ? " daemons" : "");
  printf("steps %u\nmilliseconds %.1f\n", verdict.steps, taken.count());
  fflush(stdout);
  _exit(0);
}
