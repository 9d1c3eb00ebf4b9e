#include "shim/x86_64/analysis/analysis.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "shim/x86_64/analysis/carried.h"
#include "shim/x86_64/analysis/other_entries.h"
#include "shim/x86_64/analysis/spawning.h"

namespace coshim::analysis {
namespace {

constexpr size_t kStackSize = 512 << 10;
constexpr size_t kArenaSize = 256 << 20;

// Lies in the analysis's own mapping, to spare the caller's stack.
struct Job {
  const AcceptSite& site;
  Mode mode;
  Verdict& verdict;
  const code::Decoder& decoder;
  std::span<std::byte> arena;
  std::array<InheritedFrame, 64> frames;
  size_t frame_count;
  ucontext_t caller, own;
};

Job* current_job = nullptr;

_Unwind_Reason_Code note_frame(_Unwind_Context* context, void* data) {
  constexpr std::array kDwarfNumbers = {3, 6, 12, 13, 14, 15};  // Of kCalleeSaved.
  Job& job = *static_cast<Job*>(data);
  InheritedFrame& frame = job.frames[job.frame_count];
  frame = {_Unwind_GetIP(context), _Unwind_GetCFA(context), {}};
  if (frame.stack_pointer < job.site.stack_pointer || frame.stack_pointer > job.site.stack_end)
    return _URC_NO_REASON;
  for (size_t i = 0; i < kDwarfNumbers.size(); ++i) frame.saved[i] = _Unwind_GetGR(context, kDwarfNumbers[i]);
  return ++job.frame_count < job.frames.size() ? _URC_NO_REASON : _URC_NORMAL_STOP;
}

void hand_on(Verdict& verdict, const char* why) {
  verdict.outcome = Outcome::kHandsOn;
  strncpy(verdict.reason, why, sizeof verdict.reason - 1);
}

void decide(World& world, Explorer& explorer, Mode mode) {
  Verdict& verdict = world.report.verdict;
  const Findings& findings = world.findings;
  explore_signal_handlers(world, explorer);
  explorer.explore_loop();

  if (findings.hands_on) return hand_on(verdict, "a thread or an event loop takes the connection");
  const bool is_guess = !explorer.is_complete();
  if (is_guess && mode == Mode::kProve && spawns_near_accept(world, explorer.program()))
    return hand_on(verdict, "a thread or a child process seems to take the connection");
  if (verdict.forks && !findings.waits && !is_guess)
    return hand_on(verdict, "a child process takes the connection");
  if (!findings.returns_to_accept && !is_guess) return hand_on(verdict, "accept is not called again");

  if (findings.exits && !world.report.has_obstacle()) explore_exit_handlers(world, explorer);
  find_scratch(world, object_to_carried_state(world), !is_guess);
  if (is_guess || !findings.returns_to_accept) verdict.stack_write_end = world.site.stack_end;
  if (verdict.runs_unknown_programs && findings.clash_with_programs != nullptr)
    world.report.object("the loop runs a program that may keep state, and %s", findings.clash_with_programs);
  if (!world.report.has_obstacle()) explorer.find_partings();
  if (!world.report.has_obstacle()) verdict.outcome = Outcome::kOverlap;
}

// Returns whether errno is what is in the way.
bool attempt(const Job& job, bool splits_on_errno) {
  const Arena arena(job.arena);
  Image image;
  Report report(job.verdict, image, job.site);
  if (!image.load()) {
    report.object("/proc/self/maps cannot be read");
    return false;
  }
  const Universe universe(image, job.site.stack_pointer);
  World world{job.site, {job.frames.data(), job.frame_count}, image, report};
  world.splits_on_errno = splits_on_errno;
  Explorer explorer(world, job.decoder, job.mode);
  decide(world, explorer, job.mode);
  return world.blames_errno && job.verdict.outcome == Outcome::kSerial;
}

// A failure that a function reports to its caller is lost where its paths meet. Keeping them apart costs
// up to twice the work, so only loops that need it get a second attempt.
void run_job() {
  const Job& job = *current_job;
  if (!attempt(job, false)) return;
  job.verdict = {.stack_write_end = job.site.stack_end, .steps = job.verdict.steps};
  attempt(job, true);
}

void analyse_blocking_loop(const AcceptSite& site, Mode mode, Verdict& verdict) {
  const code::Decoder* decoder = code::Decoder::load();
  if (decoder == nullptr)
    return void(strncpy(verdict.reason, "the Zydis library cannot be loaded", sizeof verdict.reason));
  constexpr size_t kSize = kStackSize + sizeof(Job) + kArenaSize;
  void* mapping =
      mmap(nullptr, kSize, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
  if (mapping == MAP_FAILED)
    return void(strncpy(verdict.reason, "there is no memory to analyse the loop", sizeof verdict.reason));
  auto* stack = static_cast<std::byte*>(mapping);
  Job& job = *new (stack + kStackSize + kArenaSize)
                 Job{site, mode, verdict, *decoder, {stack + kStackSize, kArenaSize}, {}, 0, {}, {}};
  _Unwind_Backtrace(note_frame, &job);
  current_job = &job;
  getcontext(&job.own);
  job.own.uc_stack = {.ss_sp = stack, .ss_flags = 0, .ss_size = kStackSize};
  job.own.uc_link = &job.caller;
  sigfillset(&job.own.uc_sigmask);  // A handler would change the image while it is being read.
  makecontext(&job.own, run_job, 0);
  swapcontext(&job.caller, &job.own);
  munmap(mapping, kSize);
}

}  // namespace

void analyse(const AcceptSite& site, Mode mode, Verdict& verdict) {
  const int saved_errno = errno;
  verdict = {};
  verdict.stack_write_end = site.stack_end;
  if (const long flags = syscall(SYS_fcntl, site.listener, F_GETFL);
      flags >= 0 && (flags & O_NONBLOCK) != 0) {
    hand_on(verdict, "the listener does not block, as in an event loop");
  } else {
    analyse_blocking_loop(site, mode, verdict);
  }
  errno = saved_errno;
}

}  // namespace coshim::analysis
