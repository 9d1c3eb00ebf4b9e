#include "shim/analysis/analysis.h"

#include <sys/mman.h>
#include <sys/socket.h>
#include <ucontext.h>
#include <unwind.h>

#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstring>
#include <utility>

#include "asm/syscall.h"
#include "shim/analysis/search/explorer.h"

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
      explorer.explore_signal_handler(handler, number);
      world.report.verdict.flag_signals |= uint64_t{findings.signal_changes_memory} << (number - 1);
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

// They could read what the loop has written, and libc does not say which they are.
bool has_exit_handlers(World& world) {
  Image& image = world.image;
  return image.has_exit_handlers(world.site.return_address) ||
         std::ranges::any_of(world.findings.written, [&](Span span) {
           return !image.is_libc(span.begin) && image.has_exit_handlers(span.begin);
         });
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
      verdict.scratch_ranges[verdict.scratch_count++] = span;
    }
  }
  if (world.report.has_obstacle()) verdict.stack_write_end = world.site.stack_end;
}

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
  if (findings.exits && has_exit_handlers(world))
    report.refuse("the loop can end, and the program has exit handlers or destructors");
  if (!findings.reads_signal_flag) report.verdict.flag_signals = 0;
  list_scratch(world);
  if (!report.has_obstacle()) report.verdict.outcome = Outcome::kOverlap;
}

struct Job {
  const AcceptSite& site;
  Mode mode;
  Verdict& verdict;
  const code::Decoder& decoder;
  uintptr_t outermost_catcher = 0;
  ucontext_t caller = {}, own = {};
  alignas(16) std::byte stack[512 << 10];
  std::byte arena[256 << 20];

  // Leaves the arrays untouched.
  Job(const AcceptSite& site, Mode mode, Verdict& verdict, const code::Decoder& decoder)
      : site(site), mode(mode), verdict(verdict), decoder(decoder) {}
};

_Unwind_Reason_Code note_frame(_Unwind_Context* context, void* job) {
  if (_Unwind_GetLanguageSpecificData(context) != nullptr)
    static_cast<Job*>(job)->outermost_catcher = _Unwind_GetCFA(context);
  return _URC_NO_REASON;
}

void run(Job& job) {
  const Arena arena(job.arena);
  Facts::effort = 0;
  Image image(job.site.stack_end);
  Report report(job.verdict, image, job.site);
  if (!image.load()) return report.refuse("/proc/self/maps cannot be read");
  sockaddr_storage address{};
  socklen_t size = sizeof address;
  raw::call(SYS_getsockname, job.site.listener, &address, &size);
  const bool has_fixed_size = address.ss_family == AF_INET || address.ss_family == AF_INET6;
  World world{job.site, image, report, address.ss_family, has_fixed_size ? size : 0, job.outermost_catcher};
  Explorer explorer(world, job.decoder, job.mode);
  reach_verdict(world, explorer, job.mode);
}

// Returns why it cannot, or null.
const char* run_on_own_stack(const AcceptSite& site, Mode mode, Verdict& verdict) {
  static Job* job = nullptr;
  const code::Decoder* decoder = code::Decoder::load();
  if (decoder == nullptr) return "the Zydis library cannot be loaded";
  void* memory =
      mmap(nullptr, sizeof(Job), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (memory == MAP_FAILED) return "there is no memory to analyse the loop";
  job = new (memory) Job(site, mode, verdict, *decoder);
  _Unwind_Backtrace(note_frame, job);
  getcontext(&job->own);
  job->own.uc_stack = {.ss_sp = job->stack, .ss_flags = 0, .ss_size = sizeof job->stack};
  job->own.uc_link = &job->caller;
  sigfillset(&job->own.uc_sigmask);  // A handler would change the image while it is being read.
  makecontext(
      &job->own, [] { run(*job); }, 0);
  swapcontext(&job->caller, &job->own);
  munmap(memory, sizeof(Job));
  return nullptr;
}

}  // namespace

void analyse(const AcceptSite& site, Mode mode, Verdict& verdict) {
  const int saved_errno = errno;
  verdict = {.stack_write_end = site.stack_end};
  if (const char* why = run_on_own_stack(site, mode, verdict))
    strncpy(verdict.reason, why, sizeof verdict.reason - 1);
  errno = saved_errno;
}

}  // namespace coshim::analysis
