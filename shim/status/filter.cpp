#include "shim/status/filter.h"

#include <linux/sched.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <algorithm>
#include <bit>
#include <cerrno>
#include <charconv>
#include <csignal>
#include <cstring>

#include "asm/syscall.h"
#include "core/message.h"
#include "core/stack.h"
#include "shim/status/host.h"
#include "shim/status/status.h"
#include "shim/status/text_file.h"

namespace coshim {
namespace {

constexpr auto kThreads = static_cast<uint8_t>(Need::kThreads);
constexpr auto kIterative = static_cast<uint8_t>(Need::kIterativeServer);
constexpr auto kSyslog = static_cast<uint8_t>(Need::kSyslog);
constexpr uint8_t kModes = kThreads | kIterative;
constexpr uint8_t kPinning = 8;
constexpr uint8_t kMayFail = 16;  // It is enough that the call does not kill.

// Not an address, and as an int not a descriptor, a process, a signal or a set of flags.
constexpr long kBad = static_cast<long>(0x800000007fffffff);

// All its arguments but the first are kBad, so a call that the filter admits does nothing.
struct Trial {
  char name[20];
  int16_t number;
  uint8_t needs;
  long first = kBad;
};

// Every call that the runtime makes of its own accord, but for those that the loader has made already.
#define TRY(name, ...) \
  { #name, SYS_##name, __VA_ARGS__ }
// clang-format off
constexpr Trial kTrials[] = {
    TRY(getpid, kModes | kSyslog),  TRY(gettid, kModes),            TRY(getuid, kModes),
    TRY(fstat, kModes),             TRY(newfstatat, kModes),        TRY(fstatfs, kModes | kMayFail),
    TRY(fcntl, kModes),             TRY(ioctl, kModes | kMayFail),  TRY(lseek, kModes),
    TRY(prlimit64, kModes),         TRY(clock_gettime, kModes),     TRY(sched_yield, kModes),
    TRY(madvise, kModes | kMayFail), TRY(mprotect, kModes | kMayFail),
    TRY(epoll_create1, kModes),     TRY(epoll_ctl, kModes),         TRY(epoll_pwait, kModes),
    TRY(eventfd2, kModes),          TRY(timerfd_create, kModes),    TRY(timerfd_settime, kModes),
    TRY(ppoll, kModes),             TRY(pselect6, kModes),          TRY(preadv2, kModes),
    TRY(pwritev2, kModes),          TRY(recvfrom, kModes),          TRY(recvmsg, kModes),
    TRY(sendto, kModes | kSyslog),  TRY(sendmsg, kModes),           TRY(getsockopt, kModes),
    TRY(rt_sigaction, kModes),      TRY(rt_sigpending, kModes),     TRY(rt_sigtimedwait, kModes),
    TRY(sigaltstack, kModes),       TRY(tgkill, kModes),            TRY(pread64, kModes),
    TRY(futex, kModes | kMayFail),  TRY(brk, kModes),               TRY(getrandom, kModes | kMayFail),
    TRY(clock_nanosleep, kModes),

    TRY(prctl, kThreads, PR_SET_SYSCALL_USER_DISPATCH),             TRY(prctl, kThreads, PR_GET_NAME),
    TRY(prctl, kModes, PR_SET_NAME),                                TRY(rseq, kThreads | kMayFail),
    TRY(prctl, kThreads, PR_GET_SECCOMP),                           TRY(arch_prctl, kThreads | kMayFail),
    TRY(getdents64, kThreads | kMayFail),                           TRY(readlinkat, kThreads | kMayFail),
    TRY(epoll_pwait2, kThreads),    TRY(signalfd4, kModes),         TRY(getrusage, kThreads),
    TRY(kill, kModes),              TRY(rt_sigqueueinfo, kThreads),
    TRY(rt_tgsigqueueinfo, kThreads),                               TRY(accept4, kModes | kMayFail),
    TRY(get_robust_list, kThreads | kMayFail),                      TRY(waitid, kModes),
    TRY(sched_getaffinity, kThreads | kMayFail),                    TRY(sched_setaffinity, kPinning),
    TRY(sched_getscheduler, kThreads | kMayFail),                   TRY(getpriority, kThreads | kMayFail),
    TRY(getpgid, kThreads | kMayFail),                              TRY(uname, kThreads | kMayFail),

    TRY(socket, kIterative | kSyslog, AF_UNIX),                     TRY(socketpair, kIterative, AF_UNIX),
    TRY(connect, kIterative | kSyslog),                             TRY(bind, kIterative),
    TRY(listen, kIterative),        TRY(shutdown, kModes),          TRY(setsockopt, kModes),
    TRY(getsockname, kIterative),   TRY(getpeername, kIterative),   TRY(poll, kIterative),
    TRY(dup, kIterative),           TRY(dup3, kIterative),          TRY(close_range, kIterative | kMayFail),
    TRY(chdir, kIterative),         TRY(readlinkat, kIterative),    TRY(mremap, kIterative),
    TRY(geteuid, kIterative),       TRY(getppid, kIterative),       TRY(sysinfo, kIterative),
    TRY(getitimer, kIterative),     TRY(setitimer, kIterative),     TRY(timer_create, kIterative),
    TRY(timer_settime, kIterative), TRY(timer_delete, kIterative),  TRY(prctl, kIterative, PR_GET_CHILD_SUBREAPER),
    TRY(getsid, kIterative),        TRY(rt_sigqueueinfo, kIterative),
};
// clang-format on
#undef TRY

// The errors that the kernel has for such arguments.
bool reached_kernel(long result) {
  constexpr long kErrors[] = {EBADF, EFAULT, EINVAL, ESRCH};
  return result >= 0 || std::ranges::count(kErrors, -result) != 0;
}

// In memory that the child shares.
struct Findings {
  const char* volatile forbidden = "clone";  // the call in hand, or null once all have passed
  volatile bool may_reap = false;
};

[[noreturn]] void try_calls(uint8_t needs, ThreadStarter* start_thread, Findings& findings) {
  // Its death should leave no core file. The limit alone does not stop a core handler from running.
  const rlimit64 none{};
  findings.forbidden = "prlimit64";
  raw::call(SYS_prlimit64, 0, RLIMIT_CORE, &none, nullptr);
  findings.forbidden = "wait4";
  findings.may_reap = raw::call(SYS_wait4, -1, nullptr, __WCLONE, nullptr) == -ECHILD;
  findings.forbidden = "prctl";
  raw::call(SYS_prctl, PR_SET_DUMPABLE, 0);
  for (const Trial& trial : kTrials) {
    if (!(trial.needs & needs)) continue;
    findings.forbidden = trial.name;
    const long result = raw::call(trial.number, trial.first, kBad, kBad, kBad, kBad, kBad);
    if (!reached_kernel(result) && !(trial.needs & kMayFail)) raw::call(SYS_exit_group, 0);
  }
  findings.forbidden = "clone";
  if (!start_thread || start_thread()) findings.forbidden = nullptr;
  for (;;) raw::call(SYS_exit_group, 0);
}

// Returns in the parent once the child has ended. With no exit signal, it is hidden from the program's waits.
long fork_and_wait(bool has_clone3) {
  clone_args request{};
  request.flags = CLONE_VFORK;
  return has_clone3 ? raw::call(SYS_clone3, &request, sizeof request)
                    : raw::call(SYS_clone, CLONE_VFORK, 0, 0, 0, 0);
}

// -1 if it cannot be read.
[[gnu::noinline]] long status_of_process(const Line& which, std::string_view key) {
  long value = -1;
  TextFile file(Line("/proc/", which.c_str(), "/status").c_str());
  while (const auto line = file.next_line()) {
    if (line->starts_with(key)) std::from_chars(line->begin() + key.size(), line->end(), value);
  }
  return value;
}

// A filter that kills for clone would kill this process, so there must be a reason to think that it does not.
bool may_fork(bool is_threaded) {
  constexpr std::string_view kFilters = "Seccomp_filters:\t";
  const long parent = status_of_process(Line("self"), "PPid:\t");
  // The filters of container runtimes refuse, and do not kill. systemd's kill only for whole calls, and a
  // threaded program makes this one.
  if (parent == 0 || (parent == 1 && is_threaded)) return true;
  // Otherwise this process must have been forked under the filter itself.
  const long filters = status_of_process(Line("self"), kFilters);
  return filters > 0 && filters == status_of_process(Line(parent), kFilters);
}

// The name of a call that cannot be made, or null.
const char* find_forbidden_call(uint8_t needs, bool has_clone3, ThreadStarter* start_thread) {
  const long page =
      raw::call(SYS_mmap, 0, page_size(), PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
  if (raw::failed(page)) return "mmap";
  auto& findings = *new (reinterpret_cast<void*>(page)) Findings;
  const uint64_t all = ~uint64_t{0};  // No handler may run in the child.
  uint64_t mask = 0;
  raw::call(SYS_rt_sigprocmask, SIG_SETMASK, &all, &mask, sizeof mask);
  const long child = fork_and_wait(has_clone3);
  if (child == 0) try_calls(needs, start_thread, findings);
  if (findings.may_reap) raw::call(SYS_wait4, child, nullptr, __WCLONE, nullptr);
  raw::call(SYS_rt_sigprocmask, SIG_SETMASK, &mask, nullptr, sizeof mask);
  const char* forbidden = findings.forbidden;
  raw::call(SYS_munmap, page, page_size());
  return forbidden;
}

}  // namespace

bool is_under_filter() {
  if (has_seccomp_filter()) return true;
  // Other threads would see a descriptor come and go.
  if (status.mode == Mode::kThreads) return raw::call(SYS_prctl, PR_GET_SECCOMP) > 0;
  // A filter may forbid prctl, but hardly the calls with which the loader has read this library.
  TextFile file("/proc/self/status");
  while (const auto line = file.next_line()) {
    if (line->starts_with("Seccomp:")) return !line->ends_with('0');
  }
  return raw::call(SYS_prctl, PR_GET_SECCOMP) > 0;
}

const char* find_obstacle_in_filter(Need need, ThreadStarter* start_thread) {
  static constinit char reasons[3][80] = {};
  if (!is_under_filter()) return nullptr;
  const auto needs = static_cast<uint8_t>(need);
  const bool pins = need == Need::kThreads && settings().pin;
  const bool is_threaded = need == Need::kThreads || status.mode == Mode::kThreads;
  // glibc starts threads with clone3, whose flags a filter cannot see.
  const bool has_clone3 = is_threaded && raw::call(SYS_clone3, nullptr, 0) != -ENOSYS;
  // With threads running, the calls were tried as they started.
  if (!has_clone3 && status.mode != Mode::kThreads && !may_fork(is_threaded))
    return "the inherited seccomp filter might kill for starting a process";
  const char* call = find_forbidden_call(needs | (pins ? kPinning : 0), has_clone3, start_thread);
  if (!call) return nullptr;
  auto& reason = reasons[std::countr_zero(needs)];
  std::memcpy(reason, Line("the inherited seccomp filter does not allow ", call).c_str(), sizeof reason - 1);
  return reason;
}

}  // namespace coshim
