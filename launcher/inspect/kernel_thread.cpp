#include "launcher/inspect/kernel_thread.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>
#include <csignal>
#include <exception>
#include <thread>

namespace coshim::inspect {
namespace {

enum Trait { kOnDescriptor = 1, kSurvivesStop = 2 };

struct KnownCall {
  long number;
  const char* name;
  int traits;
};

#define CALL(name, traits) \
  { SYS_##name, #name, traits }
// Those that are seen to last.
constexpr KnownCall kCalls[] = {
    CALL(read, kOnDescriptor),
    CALL(write, kOnDescriptor),
    CALL(readv, kOnDescriptor),
    CALL(writev, kOnDescriptor),
    CALL(pread64, kOnDescriptor),
    CALL(pwrite64, kOnDescriptor),
    CALL(recvfrom, kOnDescriptor),
    CALL(recvmsg, kOnDescriptor),
    CALL(sendto, kOnDescriptor),
    CALL(sendmsg, kOnDescriptor),
    CALL(sendfile, kOnDescriptor),
    CALL(splice, kOnDescriptor),
    CALL(accept, kOnDescriptor),
    CALL(accept4, kOnDescriptor),
    CALL(connect, kOnDescriptor),
    CALL(close, kOnDescriptor),
    CALL(fsync, kOnDescriptor),
    CALL(fdatasync, kOnDescriptor),
    CALL(ioctl, kOnDescriptor),
    CALL(epoll_wait, kOnDescriptor),
    CALL(epoll_pwait, kOnDescriptor),
    CALL(io_uring_enter, kOnDescriptor),
    CALL(flock, kOnDescriptor | kSurvivesStop),
    CALL(fcntl, kOnDescriptor | kSurvivesStop),
    CALL(futex, kSurvivesStop),
    CALL(wait4, kSurvivesStop),
    CALL(waitid, kSurvivesStop),
    CALL(nanosleep, kSurvivesStop),
    CALL(clock_nanosleep, kSurvivesStop),
    CALL(pause, kSurvivesStop),
    CALL(poll, kSurvivesStop),
    CALL(ppoll, kSurvivesStop),
    CALL(pselect6, kSurvivesStop),
    CALL(msgrcv, kSurvivesStop),
    CALL(msgsnd, kSurvivesStop),
    CALL(mq_timedreceive, kSurvivesStop),
    CALL(openat, 0),
    CALL(semtimedop, 0),
    CALL(io_getevents, 0),
    CALL(msync, 0),
    CALL(vfork, 0),
    CALL(clone, 0),
    CALL(clone3, 0),
};

KnownCall look_up(long number) {
  const auto* known = std::ranges::find(kCalls, number, &KnownCall::number);
  return known != std::end(kCalls) ? *known : KnownCall{number, nullptr, 0};
}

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
  const char* known = look_up(number).name;
  return known ? known : "syscall_" + std::to_string(number);
}

bool BlockedCall::is_on_descriptor() const { return look_up(number).traits & kOnDescriptor; }

bool BlockedCall::survives_stop() const { return look_up(number).traits & kSurvivesStop; }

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
