#include "launcher/inspect/kernel_thread.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <exception>
#include <map>
#include <thread>

namespace coshim::inspect {
namespace {

#define CALL(name) \
  { SYS_##name, #name }
// The calls that are seen to last.
using Calls = std::map<long, const char*>;
const Calls kOnDescriptor = {CALL(read),        CALL(write),          CALL(readv),    CALL(writev),
                             CALL(pread64),     CALL(pwrite64),       CALL(recvfrom), CALL(recvmsg),
                             CALL(sendto),      CALL(sendmsg),        CALL(sendfile), CALL(splice),
                             CALL(accept),      CALL(accept4),        CALL(connect),  CALL(close),
                             CALL(fsync),       CALL(fdatasync),      CALL(ioctl),    CALL(epoll_wait),
                             CALL(epoll_pwait), CALL(io_uring_enter), CALL(flock),    CALL(fcntl)};
const Calls kSurvivingStop = {CALL(flock),  CALL(fcntl),          CALL(futex),           CALL(wait4),
                              CALL(waitid), CALL(nanosleep),      CALL(clock_nanosleep), CALL(pause),
                              CALL(poll),   CALL(ppoll),          CALL(pselect6),        CALL(msgrcv),
                              CALL(msgsnd), CALL(mq_timedreceive)};
const Calls kOthers = {CALL(openat), CALL(semtimedop), CALL(io_getevents), CALL(msync),
                       CALL(vfork),  CALL(clone),      CALL(clone3)};

// WNOWAIT leaves a signal that caused the stop with the thread, which gets it even if we are killed.
int await_stop(pid_t thread, siginfo_t& stop) {
  constexpr int64_t kSpin = 200'000, kPatience = 250'000'000;
  const int64_t start = nanoseconds_on(CLOCK_MONOTONIC);
  while (waitid(P_PID, thread, &stop, WSTOPPED | WNOHANG | WNOWAIT | __WALL) == 0) {
    if (stop.si_pid != 0) return 0;
    const int64_t waited = nanoseconds_on(CLOCK_MONOTONIC) - start;
    if (waited > kPatience) return ETIMEDOUT;
    if (waited > kSpin) usleep(50);
  }
  return ESRCH;
}

// The thread may just have entered one of the calls that signal(7) lists as failing after a stop.
// This has Linux repeat it, unless a handler runs. A close has had its effect, whatever it returns.
void undo_interruption(pid_t thread, const user_regs_struct& registers) {
  constexpr long kRestartUnlessHandled = 514;
  const auto call = static_cast<long>(registers.orig_rax);
  if (call >= 0 && call != SYS_close && static_cast<long>(registers.rax) == -EINTR)
    ptrace(PTRACE_POKEUSER, thread, offsetof(user_regs_struct, rax), -kRestartUnlessHandled);
}

int trace(pid_t thread, const std::function<bool()>& may_stop,
          const std::function<void(const user_regs_struct&)>& look) {
  if (ptrace(PTRACE_SEIZE, thread, 0L, 0L) != 0) return errno;
  if (!may_stop()) return ECANCELED;
  if (ptrace(PTRACE_INTERRUPT, thread, 0L, 0L) != 0) return errno;
  siginfo_t stop{};
  if (const int error = await_stop(thread, stop)) return error;
  user_regs_struct registers{};
  if (ptrace(PTRACE_GETREGS, thread, 0L, &registers) != 0) return errno;
  const bool is_signal = stop.si_status >> 8 != PTRACE_EVENT_STOP;
  if (!is_signal && (stop.si_status & 0xff) == SIGTRAP) undo_interruption(thread, registers);
  look(registers);
  ptrace(PTRACE_DETACH, thread, 0L, is_signal ? static_cast<long>(stop.si_status) : 0L);
  return 0;
}

}  // namespace

std::string BlockedCall::name() const {
  for (const Calls* calls : {&kOnDescriptor, &kSurvivingStop, &kOthers}) {
    if (calls->contains(number)) return calls->at(number);
  }
  return "syscall_" + std::to_string(number);
}

bool BlockedCall::is_on_descriptor() const { return kOnDescriptor.contains(number); }

bool BlockedCall::survives_stop() const { return kSurvivingStop.contains(number); }

std::optional<BlockedCall> blocked_call(const Process& process, pid_t thread) {
  BlockedCall call;
  const std::string line = process.read_entry("task/" + std::to_string(thread) + "/syscall");
  const int found = sscanf(line.c_str(), "%ld %lx %*x %*x %*x %*x %*x %lx %lx", &call.number,
                           &call.first_argument, &call.stack_pointer, &call.instruction_pointer);
  return found == 4 ? std::optional(call) : std::nullopt;
}

int while_stopped(pid_t thread, const std::function<bool()>& may_stop,
                  const std::function<void(const user_regs_struct&)>& look) {
  // Ctrl-Z must not suspend us while the thread is stopped.
  sigset_t all, usual;
  sigfillset(&all);
  pthread_sigmask(SIG_BLOCK, &all, &usual);
  // PTRACE_DETACH needs a stopped thread, but the end of a tracer lets go of one in any state.
  int error = 0;
  std::exception_ptr failure;
  std::thread([&] {
    try {
      error = trace(thread, may_stop, look);
    } catch (...) {
      failure = std::current_exception();
    }
  }).join();
  pthread_sigmask(SIG_SETMASK, &usual, nullptr);
  if (failure) std::rethrow_exception(failure);
  return error;
}

}  // namespace coshim::inspect
