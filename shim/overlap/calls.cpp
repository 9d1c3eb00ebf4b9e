#include "shim/overlap/calls.h"

#include <fcntl.h>
#include <gnu/libc-version.h>
#include <poll.h>
#include <unwind.h>

#include <algorithm>

#include "shim/io/dispatch.h"
#include "shim/overlap/children.h"
#include "shim/overlap/holdings.h"
#include "shim/overlap/pointers.h"
#include "shim/overlap/processes.h"
#include "shim/overlap/server.h"
#include "shim/overlap/signals.h"
#include "shim/overlap/streams.h"
#include "shim/overlap/thresholds.h"
#include "shim/x86_64/code/module.h"

namespace coshim::overlap {
namespace {

constinit code::Range libc_code;
int libc_frames_at_accept = 0;

int count_libc_frames() {
  int count = 0;
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* total) {
        *static_cast<int*>(total) += libc_code.contains(_Unwind_GetIP(context));
        return _URC_NO_REASON;
      },
      &count);
  return count;
}

// Whether libc makes the call in hand for purposes of its own, perhaps with a lock held.
bool is_deep_in_libc() { return count_libc_frames() > libc_frames_at_accept + 1; }

holdings::Opened how_opened(Connection& self, const Call& call) {
  const long number = call.number;
  const bool is_named =
      number == SYS_open || number == SYS_openat || number == SYS_openat2 || number == SYS_creat;
  const bool is_duplicate = number == SYS_dup || number == SYS_fcntl;
  const bool is_shared = is_named || (is_duplicate && !holdings::may_wait_for(self, call.get<int>(0)));
  return is_shared ? holdings::Opened::kShared : holdings::Opened::kPrivate;
}

// `pair` is where the call puts two descriptors, if it does not return one.
[[gnu::noinline]] long open_descriptor(Connection& self, const Call& call, const int* pair = nullptr) {
  const bool is_libcs = call.number == SYS_socket && server->may_call_daemons && is_deep_in_libc();
  if (server->opens_may_wait() && !is_libcs && !signals::is_in_handler() &&
      !holdings::has_room_to_open(self)) {
    // libc opens its own files, such as a time zone's, close-on-exec.
    const bool may_hold_lock =
        call.number == SYS_openat && (call.get<int>(2) & O_CLOEXEC) && is_deep_in_libc();
    if (!may_hold_lock) holdings::wait_for_room_to_open(self);
  }
  const long result = io::dispatch_blocking(self, call);
  if (result < 0 || !server) return result;
  if (!pair)
    holdings::note_opened(self, result, is_libcs ? holdings::Opened::kByLibc : how_opened(self, call));
  for (const int fd : std::span(pair, pair ? 2 : 0)) holdings::note_opened(self, fd);
  return result;
}

// A signal handler cannot wait for the others, so the first of them to call accept again does.
bool gives_up_listener(int fd) {
  if (fd != server->acceptor.listener || !server->has_listener) return false;
  if (signals::is_in_handler()) {
    server->has_listener = false;
  } else {
    server->drain();
  }
  return true;
}

[[gnu::noinline]] long close_descriptor(Connection& self, const Call& call) {
  const bool is_range = call.number == SYS_close_range;
  const int fd = call.get<int>(is_range || call.number == SYS_close ? 0 : 1);
  if (is_range && !signals::is_in_handler()) server->drain();
  if (!server || gives_up_listener(fd)) return self.kernel_call(call);
  if (server->may_linger && holdings::may_wait_for(self, fd)) stop_lingering(fd);
  const long result = io::dispatch_blocking(self, call);
  if (server && call.number == SYS_close) holdings::note_closed(fd);
  return result;
}

// Whether to suspend is the same question as whether to go to the handlers that can.
long dispatch(Connection& self, const Call& call, bool may_wait) {
  if (!may_wait || signals::is_in_handler()) return io::dispatch_blocking(self, call);
  return io::dispatch(self, call);
}

// The handlers take turns from a busy caller, but a regular file must not be read in two turns.
long transfer(Connection& self, const Call& call, int fd) {
  const bool may_wait = holdings::may_wait_for(self, fd);
  if (may_wait && self.calls_left <= 0) [[unlikely]] {
    const io::DescriptorRef descriptor = io::DescriptorTable::learn(fd);
    if (!descriptor || descriptor->kind == io::Kind::kOther) self.calls_left = 1;
  }
  return dispatch(self, call, may_wait);
}

// Linux would have served the older connections before this one's write ended the process.
void die_if_signalled(Connection& self) {
  if (!self.has_fatal_signal) [[likely]]
    return;
  if (server) server->drain();
  signals::die_of_broken_pipe();
}

// Takes the mask out of a wait. One that only blocks more decides no more than which call is interrupted.
long dispatch_with_mask(Connection& self, const Call& call, int index, const SignalSet* mask, bool may_wait) {
  const bool unblocks = mask && (self.has_own_mask || (signals::shared_mask() & ~*mask));
  if (!may_wait || unblocks || signals::is_in_handler()) return io::dispatch_blocking(self, call);
  self.wait_mask = mask ? *mask : 0;
  const long result = io::dispatch(self, call.with(index, nullptr));
  self.wait_mask = 0;
  return result;
}

[[gnu::noinline]] long write_bytes(Connection& self, const Call& call) {
  FILE* stream = streams::unlink_from_stack();
  const long result = transfer(self, call, call.get<int>(0));
  die_if_signalled(self);
  if (stream) streams::link_again(*stream);
  return result;
}

[[gnu::noinline]] long poll_descriptors(Connection& self, const Call& call) {
  bool may_wait = true;
  if (server->may_call_daemons || !server->has_gate) {
    for (const pollfd& entry : std::span(call.get<pollfd*>(0), call.get<unsigned>(1))) {
      holdings::may_wait_for(self, entry.fd);
      may_wait &= !holdings::is_libcs(entry.fd);
    }
  }
  if (call.number == SYS_poll) return dispatch(self, call, may_wait);
  return dispatch_with_mask(self, call, 3, call.get<SignalSet*>(3), may_wait);
}

[[gnu::noinline]] long select_descriptors(Connection& self, const Call& call) {
  for (int fd = 0; !server->has_gate && fd < std::min(call.get<int>(0), FD_SETSIZE); ++fd) {
    const auto is_in = [&](int set) {
      return call.get<fd_set*>(set) && FD_ISSET(fd, call.get<fd_set*>(set));
    };
    if (is_in(1) || is_in(2) || is_in(3)) holdings::may_wait_for(self, fd);
  }
  const auto* mask = call.number == SYS_pselect6 && call.arguments[5] ? *call.get<SignalSet**>(5) : nullptr;
  return dispatch_with_mask(self, call, 5, mask, true);
}

[[gnu::noinline]] long serve_rarer(Connection& self, const Call& call) {
  if (!pointers::are_good(call)) return self.kernel_call(call);
  switch (call.number) {
    case SYS_readv:
    case SYS_recvmsg:
    case SYS_recvmmsg:
    case SYS_writev:
    case SYS_sendmsg:
      return transfer(self, call, call.get<int>(0));
    case SYS_epoll_pwait:
      return dispatch_with_mask(self, call, 4, call.get<SignalSet*>(4),
                                holdings::may_wait_for(self, call.get<int>(0)));
    case SYS_poll:
    case SYS_ppoll:
      return poll_descriptors(self, call);
    case SYS_select:
    case SYS_pselect6:
      return select_descriptors(self, call);
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
      return dispatch(self, call, true);
    case SYS_splice:
      return dispatch(
          self, call,
          holdings::may_wait_for(self, call.get<int>(0)) && holdings::may_wait_for(self, call.get<int>(2)));
    case SYS_accept:
    case SYS_accept4: {
      const long client = transfer(self, call, call.get<int>(0));
      if (client >= 0 && server) holdings::note_opened(self, client);
      return client;
    }

    case SYS_open:
    case SYS_openat:
    case SYS_openat2:
    case SYS_creat:
    case SYS_socket:
    case SYS_dup:
    case SYS_epoll_create:
    case SYS_epoll_create1:
    case SYS_eventfd2:
    case SYS_timerfd_create:
    case SYS_memfd_create:
      return open_descriptor(self, call);
    case SYS_pipe:
    case SYS_pipe2:
      return open_descriptor(self, call, call.get<int*>(0));
    case SYS_socketpair:
      return open_descriptor(self, call, call.get<int*>(3));
    case SYS_fcntl:
      if (call.get<int>(1) == F_DUPFD || call.get<int>(1) == F_DUPFD_CLOEXEC)
        return open_descriptor(self, call);
      [[fallthrough]];
    case SYS_ioctl:
    case SYS_getsockopt:
    case SYS_sendmmsg:
      return io::dispatch_blocking(self, call);
    case SYS_setsockopt:
      server->may_linger |= call.get<int>(1) == SOL_SOCKET && call.get<int>(2) == SO_LINGER;
      return io::dispatch_blocking(self, call);
    case SYS_close:
    case SYS_close_range:
    case SYS_dup2:
    case SYS_dup3:
      return close_descriptor(self, call);
    case SYS_shutdown:
      gives_up_listener(call.get<int>(0));
      return -kDeclined;

    case SYS_rt_sigaction:
      return signals::sys_rt_sigaction(call);
    case SYS_kill:
    case SYS_tgkill:
      return self.kernel_call(call);  // Not in the stub, where a core file from abort could not be unwound.
    case SYS_rt_sigprocmask:
      self.has_own_mask = true;
      return -kDeclined;
    case SYS_clone:
    case SYS_clone3:
    case SYS_fork:
    case SYS_vfork:
      return sys_clone(self, call);
    case SYS_wait4:
      return children::sys_wait4(signals::is_in_handler() ? nullptr : &self, call);
    case SYS_waitid: {
      const long outcome = signals::is_in_handler() ? 0 : children::prepare_waitid(self, call);
      return outcome != 0 ? outcome : -kDeclined;
    }
    case SYS_execve:
    case SYS_execveat:
      if (!signals::is_in_handler()) server->drain();
      return -kDeclined;
    case SYS_exit:
    case SYS_exit_group:
      signals::is_in_handler() ? server->drop_younger_and_stop() : server->drain();
      write_stats();
      return -kDeclined;
    default:
      return -kDeclined;
  }
}

long serve_once(Connection& self, const Call& call) {
  switch (call.number) {
    case SYS_read:
    case SYS_recvfrom:
    case SYS_sendto:
    case SYS_sendfile:
    case SYS_connect:
    case SYS_epoll_wait:
      return transfer(self, call, call.get<int>(0));
    case SYS_write:
      return write_bytes(self, call);
    default:
      return serve_rarer(self, call);
  }
}

}  // namespace

long serve_from_libc(Connection& self, const Call& call) {
  if (signals::in_runtime.load(std::memory_order_relaxed)) return -kDeclined;
  signals::enter_runtime();
  long result = -kDeclined;
  while (vforking_parent == 0 || settle_vfork(self)) {
    if (!signals::is_in_handler()) {
      self.interruption = Interruption::kNone;
      self.interrupted.store(false, std::memory_order_relaxed);
    }
    result = serve_once(self, call);
    die_if_signalled(self);
    if (!is_restart(result)) [[likely]]
      break;
    const bool restarts = result == -kRestartIfAllowed && self.interruption == Interruption::kRestarts;
    result = -EINTR;
    if (!restarts) break;
  }
  signals::leave_runtime();
  return result;
}

long Connection::serve(const Call& call) {
  const long result = serve_from_libc(*this, call);
  return result == -kDeclined ? call.make() : result;
}

// Signal handlers must be able to run during a call that blocks.
long Connection::kernel_call(const Call& call, Blocks blocks) {
  if (blocks == Blocks::kProbably) {
    if (const std::optional<long> result = wait_before_reading(*this, call)) return *result;
    if (const std::optional<long> result = retry_while_full(*this, call)) return *result;
  }
  signals::leave_runtime();
  const long result = call.make();
  signals::enter_runtime();
  return result;
}

bool Connection::is_signalled(WaitReason) {
  interrupted = false;
  return interruption != Interruption::kNone;
}

void count_libc_frames_at_accept() {
  const auto address = reinterpret_cast<uintptr_t>(gnu_get_libc_version());
  if (const auto libc = code::Module::containing(address))
    libc_code = {libc->base(), libc->range_of(*libc->segment_at(address)).end};
  libc_frames_at_accept = count_libc_frames();
}

void enter_from_program() {
  signals::enter_runtime();
  if (vforking_parent != 0) settle_vfork(*server->running);
}

}  // namespace coshim::overlap
