#include "shim/hooks/blocking.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <csignal>

#include "shim/hooks/next.h"
#include "shim/hooks/shortcuts.h"
#include "shim/hooks/table.h"
#include "shim/io/polling.h"
#include "shim/status/host.h"
#include "shim/status/status.h"

extern "C" [[noreturn]] void __chk_fail();

namespace coshim::hooks {
namespace {

constexpr size_t kMaskBytes = 8;

// The kernel writes to a timeout that libc's callers may have made constant.
class TimeoutCopy {
 public:
  explicit TimeoutCopy(const timespec* timeout)
      : is_set_(timeout != nullptr), copy_(timeout ? *timeout : timespec{}) {}
  timespec* get() { return is_set_ ? &copy_ : nullptr; }

 private:
  bool is_set_;
  timespec copy_;
};

struct MaskAndSize {
  const sigset_t* mask;
  size_t size = kMaskBytes;

  MaskAndSize* get() { return this; }
};

// A thread that may be pre-empted does this inside the runtime, since it takes locks. A child that has left
// the runtime still has the large table.
int bounded(int limit) {
#ifdef COSHIM_PRELOAD
  if (status.mode == Mode::kThreads) return limit;
#endif
  return io::select_limit(limit);
}

long select_timeval(CallHandler& task, int limit, fd_set* in, fd_set* out, fd_set* urgent, timeval* timeout) {
  if (!timeout) return serve(task, SYS_pselect6, limit, in, out, urgent);
  constexpr long kPerSecond = kSecond / kMicrosecond;
  timespec left = {-1, 0};
  if (timeout->tv_sec >= 0 && timeout->tv_usec >= 0) {
    const Nanoseconds whole = to_nanoseconds(timeout->tv_sec, timeout->tv_usec % kPerSecond * kMicrosecond);
    left = to_timespec(to_nanoseconds(timeout->tv_usec / kPerSecond, whole));
  }
  const long result = serve(task, SYS_pselect6, limit, in, out, urgent, &left);
  if (is_valid(left)) *timeout = {left.tv_sec, static_cast<suseconds_t>(left.tv_nsec / kMicrosecond)};
  return result;
}

// The check that _FORTIFY_SOURCE asks for.
size_t within(size_t count, size_t room) {
  if (count > room) __chk_fail();
  return count;
}

long sleep_microseconds(CallHandler& task, useconds_t microseconds) {
  const timespec span = to_timespec(microseconds * kMicrosecond);
  return serve(task, SYS_nanosleep, &span);
}

unsigned sleep_seconds(CallHandler& task, unsigned seconds) {
  timespec left = to_timespec(seconds * kSecond);
  return serve(task, SYS_nanosleep, &left, &left) == 0 ? 0 : left.tv_sec;
}

enum class Way : uint8_t { kNext, kTask, kShortcut };

struct Hook {
  bool choose(Way wanted, const char* name) {
    way = next.get<void>(name) == libc_function(name) ? wanted : Way::kNext;
    return way == wanted;
  }

  Next next;
  Way way = Way::kNext;
};

#define COSHIM_STATE(result, name, parameters, arguments, direct) constinit Hook name##_hook;
COSHIM_BLOCKING_HOOKS(COSHIM_STATE)

}  // namespace

long poll_milliseconds(CallHandler& task, pollfd* fds, nfds_t count, int timeout) {
  timespec span = to_timespec(timeout * kMillisecond);
  return serve(task, SYS_ppoll, fds, count, timeout < 0 ? nullptr : &span);
}

void make_hooks_direct() {
#define COSHIM_MAKE_DIRECT(result, name, parameters, arguments, direct) name##_hook.way = Way::kTask;
  COSHIM_BLOCKING_HOOKS(COSHIM_MAKE_DIRECT)
}

void pass_hooks_to(decltype(::close)* close, decltype(::sendmsg)* sendmsg) {
  close_hook.next.set(close);
  sendmsg_hook.next.set(sendmsg);
}

void look_up_blocking_hooks() {
#define COSHIM_LOOK_UP(result, name, parameters, arguments, direct) name##_hook.next.get<void>(#name);
  COSHIM_BLOCKING_HOOKS(COSHIM_LOOK_UP)
}

bool find_direct_hooks() {
  bool are_all_direct = true;
#define COSHIM_CHOOSE_TASK(result, name, parameters, arguments, direct) \
  are_all_direct &= name##_hook.choose(Way::kTask, #name);
  COSHIM_BLOCKING_HOOKS(COSHIM_CHOOSE_TASK)
  return are_all_direct;
}

void find_shortcuts() {
#define COSHIM_CHOOSE_SHORTCUT(result, name, parameters, arguments, direct) \
  name##_hook.choose(Way::kShortcut, #name);
  COSHIM_BLOCKING_HOOKS(COSHIM_CHOOSE_SHORTCUT)
}

// libc's own wrappers put up with a caller that has not aligned its stack. A hook that realigns must pass no
// argument on the stack, or gcc gives it a frame that gdb cannot follow in a copy of a shared stack.
#ifdef __x86_64__
#define COSHIM_ALIGNS_STACK __attribute__((force_align_arg_pointer))
#else
#define COSHIM_ALIGNS_STACK
#endif

// Under a seccomp filter libc makes the call, since a task would make `ppoll` for `poll`, and so on.
// All is in line, so that a backtrace shows the function that the program called.
// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and lists.
#define COSHIM_DEFINE(result, name, parameters, arguments, direct)                        \
  COSHIM_EXPORT COSHIM_ALIGNS_STACK result name parameters {                              \
    if (hooked_task && name##_hook.way != Way::kNext && !has_seccomp_filter()) {          \
      CallHandler& task = *hooked_task;                                                   \
      return static_cast<result>(direct);                                                 \
    }                                                                                     \
    if (name##_hook.way == Way::kShortcut) {                                              \
      const long answer = Shortcut<call_behind(#name)>::take arguments;                   \
      if (answer != -kRestartAlways) return static_cast<result>(as_libc_reports(answer)); \
    }                                                                                     \
    return name##_hook.next.get<result parameters>(#name) arguments;                      \
  }
// NOLINTEND(bugprone-macro-parentheses)
COSHIM_BLOCKING_HOOKS(COSHIM_DEFINE)

}  // namespace coshim::hooks
