#include "shim/hooks/blocking.h"

#include <gnu/lib-names.h>
#include <poll.h>
#include <sys/select.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include <csignal>

#include "shim/hooks/next.h"
#include "shim/hooks/table.h"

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

long select_timeval(Task& task, int limit, fd_set* in, fd_set* out, fd_set* urgent, timeval* timeout) {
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

long sleep_microseconds(Task& task, useconds_t microseconds) {
  const timespec span = to_timespec(microseconds * kMicrosecond);
  return serve(task, SYS_nanosleep, &span);
}

unsigned sleep_seconds(Task& task, unsigned seconds) {
  timespec left = to_timespec(seconds * kSecond);
  return serve(task, SYS_nanosleep, &left, &left) == 0 ? 0 : left.tv_sec;
}

struct Hook {
  Next next;
  bool is_direct = false;
};

#define COSHIM_STATE(result, name, parameters, arguments, direct) constinit Hook name##_hook;
COSHIM_BLOCKING_HOOKS(COSHIM_STATE)

}  // namespace

constinit thread_local Task* hooked_task = nullptr;

long poll_milliseconds(Task& task, pollfd* fds, nfds_t count, int timeout) {
  timespec span = to_timespec(timeout * kMillisecond);
  return serve(task, SYS_ppoll, fds, count, timeout < 0 ? nullptr : &span);
}

void make_hooks_direct() {
#define COSHIM_MAKE_DIRECT(result, name, parameters, arguments, direct) name##_hook.is_direct = true;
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

void find_direct_hooks() {
  void* libc = dlopen(LIBC_SO, RTLD_LAZY | RTLD_NOLOAD);
#define COSHIM_COMPARE(result, name, parameters, arguments, direct) \
  name##_hook.is_direct = name##_hook.next.get<void>(#name) == dlsym(libc, #name);
  COSHIM_BLOCKING_HOOKS(COSHIM_COMPARE)
}

// NOLINTBEGIN(bugprone-macro-parentheses): the arguments are types and lists.
#define COSHIM_DEFINE(result, name, parameters, arguments, direct)                     \
  [[gnu::noinline]] static result name##_or_task parameters {                          \
    if (hooked_task && name##_hook.is_direct) {                                        \
      Task& task = *hooked_task;                                                       \
      return static_cast<result>(direct);                                              \
    }                                                                                  \
    return name##_hook.next.get<result parameters>(#name) arguments;                   \
  }                                                                                    \
  COSHIM_EXPORT result name parameters {                                               \
    auto* next = name##_hook.next.known<result parameters>();                          \
    return next && !name##_hook.is_direct ? next arguments : name##_or_task arguments; \
  }
// NOLINTEND(bugprone-macro-parentheses)
COSHIM_BLOCKING_HOOKS(COSHIM_DEFINE)

}  // namespace coshim::hooks
