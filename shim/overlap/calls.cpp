#include "shim/overlap/calls.h"

#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/sysmacros.h>
#include <unwind.h>

#include <algorithm>
#include <bit>

#include "shim/arch/arch.h"
#include "shim/io/dispatch.h"
#include "shim/io/pointers.h"
#include "shim/io/readiness.h"
#include "shim/overlap/memory.h"
#include "shim/overlap/processes.h"
#include "shim/overlap/server.h"
#include "shim/overlap/signals.h"
#include "shim/overlap/socket_waits.h"
#include "shim/overlap/streams.h"
#include "shim/status/host.h"
#include "shim/syscalls/families.h"

namespace coshim::overlap {
namespace {

constinit std::optional<code::Module> libc;
int libc_frames_at_accept = 0;

int count_libc_frames() {
  int count = 0;
  _Unwind_Backtrace(
      [](_Unwind_Context* context, void* total) {
        *static_cast<int*>(total) += libc && libc->segment_at(_Unwind_GetIP(context));
        return _URC_NO_REASON;
      },
      &count);
  return count;
}

// What a stream still holds comes after what has been written.
bool is_inside_log_line(const Connection& self) {
  if (self.open_log_lines == 0 && streams::log_position() == server->log_position) [[likely]]
    return false;
  return std::ranges::any_of(std::array{stdout, stderr}, [&](const FILE* log) {
    const bool is_empty = log->_IO_write_ptr <= log->_IO_write_base;
    return is_empty ? self.open_log_lines >> (log == stdout ? 1 : 2) & 1 : log->_IO_write_ptr[-1] != '\n';
  });
}

// Children and the signal mask are the whole process's, so a handler that has its own keeps the process.
bool may_hold_back(Connection& self) {
  if (self.may_have_own_mask) self.may_have_own_mask = !signals::has_shared_mask();
  return !signals::is_in_handler() && !self.may_have_own_mask && (self.children == 0 || !has_children(self));
}

// So does one that has half a line in the log, or a file that changes as it is read, unless it must wait for
// room.
bool may_suspend(Connection& self) {
  return may_hold_back(self) && !(server->is_proved && (self.has_live_file || is_inside_log_line(self)));
}

long dispatch(Connection& self, const Call& call, bool may_wait) {
  return may_wait && may_suspend(self) ? io::dispatch(self, call) : io::dispatch_blocking(self, call);
}

long transfer(Connection& self, const Call& call) {
  return dispatch(self, call, descriptors::may_wait_for(self, call.get<int>(0)));
}

// The kernel makes up the contents of /proc and /sys.
bool is_live_file(int fd) {
  struct stat file {};
  raw::call(SYS_fstat, fd, &file);
  const bool is_made_up = file.st_blocks == 0 && major(file.st_dev) == 0 && file.st_size % 4096 == 0;
  return S_ISREG(file.st_mode) ? is_made_up : !is_plain_file(file);
}

[[gnu::noinline]] long write_to_log(Connection& self, const Call& call) {
  const long count = transfer(self, call);
  const int bit = 1 << call.get<int>(0);
  if (count > 0 && !signals::is_in_handler())
    self.open_log_lines = (self.open_log_lines & ~bit) | (call.get<char*>(1)[count - 1] != '\n' ? bit : 0);
  return count;
}

// `pair` is where the call puts two descriptors, if it does not return one.
[[gnu::noinline]] long open_descriptor(Connection& self, const Call& call, bool is_waitable,
                                       const int* pair = nullptr) {
  while (&self != connections.front() && !descriptors::has_room_to_open() && &self != server->oldest() &&
         may_hold_back(self) && server->hold_back())
    continue;
  const long result = io::dispatch_blocking(self, call);
  if (result < 0 || !server) return result;
  if (!pair) descriptors::note_opened(self, result, is_waitable);
  if (!is_waitable && server->is_proved) self.has_live_file |= is_live_file(result);
  for (const int fd : std::span(pair, pair ? 2 : 0)) descriptors::note_opened(self, fd, is_waitable);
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
  const bool is_close = call.number == SYS_close;
  const int fd = call.get<int>(is_close ? 0 : 1);
  if (gives_up_listener(fd)) return self.kernel_call(call);
  if (!is_close && descriptors::owner_of(fd) && descriptors::is_stale(self, fd)) return -EBADF;
  const bool was_waitable = descriptors::may_wait_for(self, fd);
  if (was_waitable && server->may_linger) stop_lingering(fd);
  self.has_effect |= was_waitable && self.waitable == 1;
  // What replaces an inherited descriptor, such as standard output, is still everybody's.
  const bool is_own = is_close || descriptors::owner_of(fd) == &self || descriptors::is_stale(self, fd) ||
                      raw::call(SYS_fcntl, fd, F_GETFD) < 0;
  const long result = io::dispatch_blocking(self, call);
  if (!server || !is_own || result == -EBADF) return result;
  if (is_close) descriptors::note_closed(self, fd);
  if (!is_close && result >= 0)
    descriptors::note_opened(self, fd, descriptors::may_wait_for(self, call.get<int>(0)));
  return result;
}

// Takes the mask out of a wait. One that only blocks more decides no more than which call is interrupted.
long dispatch_with_mask(Connection& self, const Call& call, int index, const SignalSet* mask, bool may_wait) {
  if (!may_wait || (mask && (signals::shared_mask & ~*mask)) || !may_suspend(self))
    return io::dispatch_blocking(self, call);
  self.wait_mask = mask ? *mask : 0;
  const long result = io::dispatch(self, call.with(index, nullptr));
  self.wait_mask = 0;
  return result;
}

// A stale number is moved out of the table for the call, which then reports POLLNVAL at once.
[[gnu::noinline]] long poll_descriptors(Connection& self, const Call& call) {
  constexpr int kBeyondTable = 1 << 30;
  const std::span entries(call.get<pollfd*>(0), call.get<unsigned>(1));
  const auto is_stale = [&](const pollfd& entry) { return descriptors::is_stale(self, entry.fd); };
  if (std::ranges::any_of(entries, is_stale) && io::is_writable(entries.data(), entries.size_bytes())) {
    const auto flip = [&] {
      for (pollfd& entry : entries) {
        if (entry.fd >= 0 && descriptors::is_stale(self, entry.fd & ~kBeyondTable)) entry.fd ^= kBeyondTable;
      }
    };
    flip();
    const long result = io::poll_now(entries.data(), entries.size());
    flip();
    return result;
  }
  // libc polls a name server with its locks held.
  const bool may_wait = server->is_proved || std::ranges::none_of(entries, descriptors::blocks, &pollfd::fd);
  if (call.number == nr::poll) return dispatch(self, call, may_wait);
  return dispatch_with_mask(self, call, 3, call.get<SignalSet*>(3), may_wait);
}

[[gnu::noinline]] long select_descriptors(Connection& self, const Call& call) {
  const int limit = std::clamp(call.get<int>(0), 0, FD_SETSIZE);
  for (const auto* set : {call.get<uint64_t*>(1), call.get<uint64_t*>(2), call.get<uint64_t*>(3)}) {
    for (int base = 0; set && base < limit; base += 64) {
      for (uint64_t left = set[base / 64]; left != 0; left &= left - 1) {
        const int fd = base + std::countr_zero(left);
        if (fd < limit && descriptors::is_stale(self, fd)) return -EBADF;
      }
    }
  }
  const auto* mask = call.number == SYS_pselect6 && call.arguments[5] ? *call.get<SignalSet**>(5) : nullptr;
  return dispatch_with_mask(self, call, 5, mask, true);
}

[[gnu::noinline]] long serve_rarer(Connection& self, const Call& call) {
  if (!io::has_good_pointers(call)) return self.kernel_call(call);
  const int fd = call.get<int>(0);
  const bool is_waitable = descriptors::may_wait_for(self, fd);
  self.has_effect |= clones(call) || is_one_of(call, SYS_sendfile, SYS_splice, SYS_connect, SYS_shutdown);
  if (reads(call) || writes(call) || is_one_of(call, SYS_recvmmsg, SYS_sendfile, SYS_connect, nr::epoll_wait))
    return dispatch(self, call, is_waitable);
  if (call.number == SYS_close || replaces(call)) return close_descriptor(self, call);
  if (duplicates(call)) return open_descriptor(self, call, is_waitable);
  if (clones(call)) return sys_clone(self, call);
  if (is_one_of(call, nr::open, SYS_openat, SYS_openat2, nr::creat, SYS_memfd_create))
    return open_descriptor(self, call, false);
  if (is_one_of(call, nr::epoll_create, SYS_epoll_create1, SYS_eventfd2, SYS_timerfd_create))
    return open_descriptor(self, call, true);
  if (is_one_of(call, SYS_mmap, SYS_mremap, SYS_munmap, SYS_brk))
    return memory::sys_map(self, call, may_hold_back(self));
  switch (call.number) {
    case SYS_splice:
      return dispatch(self, call, is_waitable && descriptors::may_wait_for(self, call.get<int>(2)));
    case SYS_epoll_pwait:
      return dispatch_with_mask(self, call, 4, call.get<SignalSet*>(4), is_waitable);
    case nr::poll:
    case SYS_ppoll:
      return poll_descriptors(self, call);
    case nr::select:
    case SYS_pselect6:
      return select_descriptors(self, call);
    case SYS_nanosleep:
    case SYS_clock_nanosleep:
      return dispatch(self, call, true);
    case nr::accept:
    case SYS_accept4: {
      const long client = dispatch(self, call, is_waitable);
      if (client >= 0 && server) descriptors::note_opened(self, client, true);
      return client;
    }
    case SYS_futex:  // glibc's locks are 2 while somebody waits.
      if (call.get<int>(1) != FUTEX_WAIT_PRIVATE || call.get<int>(2) != 2 || signals::is_in_handler())
        return -kDeclined;
      return server->wait_for_lock(call.get<int*>(0)) ? 0 : -kDeclined;

    case SYS_socket:  // libc talks to daemons with its locks held.
      return open_descriptor(self, call, count_libc_frames() <= libc_frames_at_accept + 1);
    case nr::pipe:
    case SYS_pipe2:
    case SYS_socketpair:
      return open_descriptor(self, call, true, call.get<int*>(call.number == SYS_socketpair ? 3 : 0));
    case SYS_setsockopt:
      server->may_linger |= call.get<int>(1) == SOL_SOCKET && call.get<int>(2) == SO_LINGER;
      [[fallthrough]];
    case SYS_fcntl:
    case SYS_ioctl:
    case SYS_getsockopt:
    case SYS_sendmmsg:
      return io::dispatch_blocking(self, call);
    case SYS_shutdown:
      gives_up_listener(fd);
      return -kDeclined;

    case SYS_rt_sigaction:
      return signals::sys_rt_sigaction(call);
    case SYS_rt_sigprocmask:
      self.may_have_own_mask = true;
      return -kDeclined;
    case SYS_kill:
    case SYS_tgkill:
      return self.kernel_call(call);  // Not in the stub, where a core file from abort could not be unwound.
    case SYS_wait4:
      return sys_wait4(self, call);
    case SYS_close_range:
    case SYS_execve:
    case SYS_execveat:
      if (!signals::is_in_handler()) server->drain();
      return -kDeclined;
    case SYS_exit:
    case SYS_exit_group:
      server->end();
      write_stats();
      return -kDeclined;
    default:
      return -kDeclined;
  }
}

long serve_once(Connection& self, const Call& call);

// The kernel is shown -1 for a stale number, and so gives the error that it would have natively.
[[gnu::noinline]] long serve_without_stale(Connection& self, const Call& call, int index) {
  const Call changed = call.with(index, -1);
  const long result = serve_once(self, changed);
  return result == -kDeclined ? self.kernel_call(changed) : result;
}

long serve_once(Connection& self, const Call& call) {
  for (unsigned left = descriptors::arguments_of(call.number); left != 0; left &= left - 1) {
    if (descriptors::is_stale(self, call.get<int>(std::countr_zero(left)))) [[unlikely]]
      return serve_without_stale(self, call, std::countr_zero(left));
  }
  self.has_effect |= writes(call);
  if (call.number == SYS_write && (call.get<int>(0) == 1 || call.get<int>(0) == 2))
    return write_to_log(self, call);
  const bool is_plain = is_one_of(call, SYS_read, SYS_write, SYS_recvfrom, SYS_sendto);
  return is_plain ? transfer(self, call) : serve_rarer(self, call);
}

// May return -kDeclined.
long serve_from_libc(Connection& self, const Call& call) {
  if (signals::in_runtime.load(std::memory_order_relaxed)) return -kDeclined;
  // A stack that is about to overflow must do so here, where the other connections can still go on.
  constexpr ptrdiff_t kRuntimeStackBytes = 4096;
  auto* frame = static_cast<char*>(__builtin_frame_address(0));
  if (is_on_main_stack(frame)) (void)*static_cast<volatile char*>(frame - kRuntimeStackBytes);
  signals::enter_runtime();
  FILE* stream = streams::unlink_from_stack();
  long result = -kDeclined;
  while (server && (vforking_parent == 0 || settle_vfork(self))) {
    if (!signals::is_in_handler()) {
      self.interruption = Interruption::kNone;
      self.interrupted.store(false, std::memory_order_relaxed);
    }
    result = serve_once(self, call);
    if (result == -kDeclined && server) server->acceptor.stop_timer();
    if (!is_restart(result)) [[likely]]
      break;
    const bool restarts = result == -kRestartIfAllowed && self.interruption == Interruption::kRestarts;
    result = -EINTR;
    if (!restarts) break;
  }
  if (stream) streams::link_again(*stream);
  signals::leave_runtime();
  return result;
}

GateAnswer serve_gate(void* caller, GateFrame* frame) {
  const Call& call = arch::call_in(*frame);
  const long result = serve_from_libc(*static_cast<Connection*>(caller), call);
  return result == -kDeclined ? GateAnswer{call.number, 1} : GateAnswer{result, 0};
}

}  // namespace

const char* open_gate() {
  libc = code::Module::libc();
  libc_frames_at_accept = count_libc_frames();
  return arch::route_libc_calls(serve_gate).reason;
}

long Connection::serve(const Call& call) {
  const long result = serve_from_libc(*this, call);
  return result == -kDeclined ? call.make() : result;
}

// Signal handlers must be able to run during a call that blocks.
long Connection::kernel_call(const Call& call, Blocks blocks) {
  if (blocks == Blocks::kProbably) {
    if (const std::optional<long> result = wait_before_reading(*this, call)) return *result;
    if (const std::optional<long> result = connect_when_room(*this, call)) return *result;
  }
  if (server && call.number != SYS_close) server->acceptor.stop_timer();
  signals::leave_runtime();
  const long result = call.make();
  signals::enter_runtime();
  return result;
}

bool Connection::is_signalled(WaitReason) {
  interrupted = false;
  return interruption != Interruption::kNone;
}

void enter_from_program() {
  signals::enter_runtime();
  if (vforking_parent != 0) settle_vfork(*server->running);
}

}  // namespace coshim::overlap
