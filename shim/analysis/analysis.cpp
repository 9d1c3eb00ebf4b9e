#include "shim/analysis/analysis.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>
#include <unwind.h>

#include <cerrno>
#include <csignal>
#include <cstring>

#include "shim/analysis/search/verdict.h"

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
  std::array<OuterFrame, 64> frames;
  size_t frame_count;
  ucontext_t caller, own;
};

Job* current_job = nullptr;

_Unwind_Reason_Code note_frame(_Unwind_Context* context, void* data) {
  Job& job = *static_cast<Job*>(data);
  const Call call = {_Unwind_GetIP(context), _Unwind_GetCFA(context)};
  if (call.stack_pointer < job.site.stack_pointer || call.stack_pointer > job.site.stack_end)
    return _URC_NO_REASON;
  job.frames[job.frame_count] = {call, _Unwind_GetGR(context, kDwarfFramePointer)};
  return ++job.frame_count < job.frames.size() ? _URC_NO_REASON : _URC_NORMAL_STOP;
}

void run_job() {
  const Job& job = *current_job;
  const Arena arena(job.arena);
  Facts::effort = 0;
  Image image(job.site.stack_end);
  Report report(job.verdict, image, job.site);
  if (const long flags = syscall(SYS_fcntl, job.site.listener, F_GETFL);
      flags >= 0 && (flags & O_NONBLOCK) != 0)
    return report.hand_on("the listener does not block, as in an event loop");
  if (!image.load()) return report.refuse("/proc/self/maps cannot be read");

  sockaddr_storage address{};
  socklen_t size = sizeof address;
  syscall(SYS_getsockname, job.site.listener, &address, &size);
  const bool has_fixed_size = address.ss_family == AF_INET || address.ss_family == AF_INET6;
  World world{job.site, image, report, address.ss_family, has_fixed_size ? size : 0};
  Explorer explorer(world, job.decoder, {job.frames.data(), job.frame_count}, job.mode);
  reach_verdict(world, explorer, job.mode);
}

void analyse_on_own_stack(const AcceptSite& site, Mode mode, Verdict& verdict) {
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
  analyse_on_own_stack(site, mode, verdict);
  errno = saved_errno;
}

}  // namespace coshim::analysis
