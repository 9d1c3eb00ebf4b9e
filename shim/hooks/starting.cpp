#include "shim/hooks/starting.h"

#include <linux/seccomp.h>
#include <pthread.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <threads.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstdarg>

#include "shim/entry/entry.h"
#include "shim/hooks/blocking.h"
#include "shim/hooks/clock.h"
#include "shim/hooks/mutexes.h"
#include "shim/hooks/next.h"
#include "shim/hooks/own_filter.h"
#include "shim/overlap/start.h"
#include "shim/queue/dry_run.h"
#include "shim/queue/queue.h"
#include "shim/status/filter.h"
#include "shim/status/host.h"
#include "shim/status/log.h"
#include "shim/status/status.h"
#include "shim/threads/start.h"

namespace coshim::hooks {
namespace {

constinit Next next_listen, next_accept, next_accept4, next_pthread_create, next_thrd_create, next_prctl,
    next_syscall;

std::array<long, 6> words_of(va_list list) {
  std::array<long, 6> words{};
  for (long& word : words) word = va_arg(list, long);
  return words;
}

// There is one setting for each kernel thread, and the runtime would take it.
void note_user_dispatch(long option, long mode) {
  if (option == PR_SET_SYSCALL_USER_DISPATCH && mode != PR_SYS_DISPATCH_OFF)
    threads::uses_user_dispatch = true;
}

// `program` is null for strict mode. With threads, the runtime has shielded its own calls from the filter.
void note_filter(const sock_fprog* program) {
  note_seccomp_filter();
  const auto is_allowed = [program](long number) {
    return program && always_allows({program->filter, program->len}, number);
  };
  if (status.mode != Mode::kThreads && !std::ranges::all_of(calls_for_output(), is_allowed))
    is_silenced = true;
}

// Makes a call that might install a seccomp filter, or ask for user dispatch.
template <class Make>
long make_and_note(const Call& call, Make make) {
  const bool is_prctl = call.number == SYS_prctl;
  const bool filters = is_prctl
                           ? call.get<int>(0) == PR_SET_SECCOMP
                           : call.number == SYS_seccomp && call.get<unsigned>(0) <= SECCOMP_SET_MODE_FILTER;
  // The queue can make no call afterwards, so what it owes the client goes first.
  if (filters) queue::notice(queue::Use::kCloseMany);
  const long result = make(call.arguments);
  if (is_prctl && result == 0) note_user_dispatch(call.get<int>(0), call.get<long>(1));
  if (filters && result >= 0) {
    const bool is_strict =
        is_prctl ? call.get<int>(1) == SECCOMP_MODE_STRICT : call.get<int>(0) == SECCOMP_SET_MODE_STRICT;
    note_filter(is_strict ? nullptr : call.get<const sock_fprog*>(2));
  }
  return result;
}

bool accept_leads_to_libc() {
  return next_accept.get<void>("accept") == libc_function("accept") &&
         next_accept4.get<void>("accept4") == libc_function("accept4");
}

bool prepare_hooks_for_overlap() {
  if (!accept_leads_to_libc()) return false;
  find_direct_hooks();
  return true;
}

// By the function that the program called, since a seccomp filter may come to allow only that.
template <bool kHasFlags>
long accept_in_libc(int listener, queue::Address& peer, int flags) {
  const int saved_errno = errno;
  auto* address = reinterpret_cast<sockaddr*>(&peer.storage);
  const int fd = kHasFlags || flags != 0
                     ? next_accept4.known<decltype(accept4)>()(listener, address, &peer.size, flags)
                     : next_accept.known<decltype(accept)>()(listener, address, &peer.size);
  return fd >= 0 ? fd : -std::exchange(errno, saved_errno);
}

// Asked at the first accept, before any call that the program itself might not make.
[[gnu::noinline]] bool filter_allows_iterative_modes() {
  enum Verdict : uint8_t { kUndecided, kAllows, kForbids };
  static constinit std::atomic<Verdict> verdict = kUndecided;
  if (verdict == kUndecided) [[unlikely]] {
    if (status.mode == Mode::kNative || settings().overlap == Overlap::kNever || has_seccomp_filter())
      return true;
    const char* obstacle = find_obstacle_in_filter(Need::kIterativeServer);
    // It may yet start threads, which need less of the filter.
    if (obstacle && status.mode == Mode::kIdle) explain_fallback(Line("accepting natively: ", obstacle));
    verdict = obstacle ? kForbids : kAllows;
  }
  return verdict == kAllows;
}

[[gnu::noinline]] std::optional<long> accept_from_queue(const Call& call, bool has_flags) {
  enum Verdict : uint8_t { kUndecided, kQueues, kNever };
  static constinit std::atomic<Verdict> verdict = kUndecided;
  const Mode mode = status.mode;
  if (mode == Mode::kOverlap || has_seccomp_filter()) return std::nullopt;
  if (verdict == kUndecided) {
    const bool queues =
        mode != Mode::kNative && settings().overlap != Overlap::kNever && accept_leads_to_libc();
    if (queues && mode != Mode::kThreads) queue::are_hooks_complete = find_direct_hooks();
    verdict = queues ? kQueues : kNever;
  }
  if (verdict == kNever) return std::nullopt;
  const std::optional<long> result =
      queue::accept(call, has_flags ? accept_in_libc<true> : accept_in_libc<false>);
  hooked_task = queue::handler();
  return result;
}

void before_thread() {
  if (status.mode == Mode::kOverlap) overlap::end_before_first_thread();
  queue::before_thread();
  if (status.mode == Mode::kIdle && !queue::dry_run::is_child()) {
    threads::start(threads::serve_gate, threads::on_signal);
    if (status.mode == Mode::kThreads) {
      find_direct_clock_hook();
      find_shortcuts();
      redirect_mutex_symbols();
    }
  }
  if (hooked_task) hooked_task = queue::handler();
}

}  // namespace

// Each overlapped connection keeps a copy of this frame, so nothing large is inlined into it.
extern "C" int coshim_accept(int fd, sockaddr* peer, socklen_t* size, int flags, bool has_flags,
                             const AcceptCaller* caller) {
  if (!has_flags) flags = 0;
  std::optional<long> result;
  const bool may_serve = filter_allows_iterative_modes();
  if (may_serve && overlap::wants_accepts)
    result = overlap::accept({fd, peer, size, flags, caller}, prepare_hooks_for_overlap);
  if (may_serve && !result)
    result = accept_from_queue(Call::of(SYS_accept4, fd, peer, size, flags), has_flags);
  if (result) return static_cast<int>(as_libc_reports(*result));
  return has_flags ? next_accept4.get<decltype(accept4)>("accept4")(fd, peer, size, flags)
                   : next_accept.get<decltype(accept)>("accept")(fd, peer, size);
}

COSHIM_EXPORT int listen(int fd, int backlog) noexcept {
  if (!has_seccomp_filter()) status.listening_process = static_cast<pid_t>(raw::call(SYS_getpid));
  return next_listen.get<decltype(listen)>("listen")(fd, backlog);
}

COSHIM_EXPORT int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*routine)(void*),
                                 void* argument) noexcept {
  before_thread();
  const threads::CreationScope scope;
  return next_pthread_create.get<decltype(pthread_create)>("pthread_create")(thread, attributes, routine,
                                                                             argument);
}

// glibc does not make it of the exported pthread_create.
COSHIM_EXPORT int thrd_create(thrd_t* thread, thrd_start_t routine, void* argument) {
  before_thread();
  const threads::CreationScope scope;
  return next_thrd_create.get<decltype(thrd_create)>("thrd_create")(thread, routine, argument);
}

COSHIM_EXPORT int prctl(int option, ...) noexcept {
  va_list list;
  va_start(list, option);
  const auto [a, b, c, d, e, f] = words_of(list);
  va_end(list);
  return static_cast<int>(make_and_note(Call::of(SYS_prctl, option, a, b, c, d), [option](const long* words) {
    return next_prctl.get<decltype(prctl)>("prctl")(option, words[1], words[2], words[3], words[4]);
  }));
}

COSHIM_EXPORT long syscall(long number, ...) noexcept {
  va_list list;
  va_start(list, number);
  const auto [a, b, c, d, e, f] = words_of(list);
  va_end(list);
  const Call call = Call::of(number, a, b, c, d, e, f);
  if (queue::needs_notice() && status.mode != Mode::kThreads) {
    if (const auto served = queue::serve(call)) return as_libc_reports(*served);
  }
  return make_and_note(call, [number](const long* words) {
    return next_syscall.get<decltype(syscall)>("syscall")(number, words[0], words[1], words[2], words[3],
                                                          words[4], words[5]);
  });
}

void look_up_starting_hooks() {
  next_listen.get<void>("listen");
  next_accept.get<void>("accept");
  next_accept4.get<void>("accept4");
  next_pthread_create.get<void>("pthread_create");
  next_thrd_create.get<void>("thrd_create");
  next_prctl.get<void>("prctl");
  next_syscall.get<void>("syscall");
}

}  // namespace coshim::hooks
