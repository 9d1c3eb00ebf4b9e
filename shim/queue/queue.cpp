#include "shim/queue/queue.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include <algorithm>
#include <bit>
#include <cstring>
#include <span>

#include "shim/arch/arch.h"
#include "shim/io/buffers.h"
#include "shim/io/pointers.h"
#include "shim/io/readiness.h"
#include "shim/queue/announcer.h"
#include "shim/queue/client.h"
#include "shim/queue/dry_run.h"
#include "shim/queue/stop_signals.h"
#include "shim/status/host.h"
#include "shim/status/status.h"
#include "shim/syscalls/families.h"

namespace coshim::queue {
namespace {

using io::is_readable;
using io::is_writable;
using State = Listener::State;

// How long an exit waits for slow readers where the helper can go on alone. A container may end with the
// exit.
constexpr Nanoseconds kPatienceAtExit = 2 * kSecond;

struct Worker final : CallHandler {
  long serve(const Call& call) override;

  Client client;
  Announcer announcer;
  NextAccept next_accept = nullptr;
  bool has_tried_gate = false;
  bool has_gate = false;
  // Its own id from a spawn until its next call. A vfork child's calls come here too, and must be ignored.
  long spawning = 0;
};

// Never destroyed: the program may still write while it exits.
union Storage {
  constexpr Storage() : worker() {}
  ~Storage() {}
  Worker worker;
} constinit storage;
constinit Worker& worker = storage.worker;

constinit thread_local bool is_owner = false;
constinit std::atomic<bool> has_owner = false;

bool is_watching() {
  return is_owner && !has_seccomp_filter() && std::ranges::any_of(listeners(), [](const Listener& each) {
           return each.fd >= 0 && each.state != State::kLeftAlone;
         });
}

bool is_in_child() {
  if (worker.spawning != 0 && raw::call(SYS_getpid) == worker.spawning) worker.spawning = 0;
  return worker.spawning != 0;
}

GateAnswer serve_gate(void*, GateFrame* frame) {
  const Call& call = arch::call_in(*frame);
  const std::optional<long> result = serve(call);
  return result ? GateAnswer{*result, 0} : GateAnswer{call.number, 1};
}

void close_gate() {
  if (std::exchange(worker.has_gate, false)) arch::set_gate_caller(nullptr);
  worker.has_tried_gate = false;
}

void restart_in_child() {
  worker.announcer.forget();
  worker.client.forget();
  worker.spawning = 0;
  for (Listener& each : listeners()) {
    each.has_drains = false;
    each.is_shared = true;
  }
  has_owner = is_owner = has_other_acceptors = false;
  if (status.mode == Mode::kQueue) reset_status_in_child();
  close_gate();
}

// The next thread to accept takes over.
void end_ownership(void*) {
  if (!is_owner) return;
  worker.announcer.withdraw();
  worker.client.end();
  has_owner = is_owner = false;
}

bool take_ownership() {
  if (is_owner) return true;
  if (has_owner.exchange(true)) return has_other_acceptors = true, false;
  static constinit bool has_handlers = false;
  static constinit std::optional<pthread_key_t> thread_end;
  if (pthread_key_t key = 0;
      status.mode == Mode::kThreads && !thread_end && pthread_key_create(&key, end_ownership) == 0)
    thread_end = key;
  if (thread_end) pthread_setspecific(*thread_end, &worker);
  if (!std::exchange(has_handlers, true))
    pthread_atfork([] { notice(Use::kSpawn); }, nullptr, restart_in_child);
  return is_owner = true;
}

// Patching libc is left until it is needed, so that a server of another kind is not touched.
void follow_evidence(Listener& listener) {
  listener.are_reads_seen = worker.has_gate || (are_hooks_complete && !worker.client.has_used_streams);
  if (has_other_acceptors) listener.leave_alone();
  if (listener.state == State::kLeftAlone || status.mode == Mode::kThreads) return;
  if ((listener.holds() || worker.client.has_used_streams) && !std::exchange(worker.has_tried_gate, true)) {
    const int saved_errno = errno;
    const kernel::SignalBlock block;
    const char* obstacle = find_obstacle_in_host();
    if (obstacle) go_native(Line(obstacle));
    worker.has_gate = !obstacle && !arch::route_libc_calls(serve_gate).reason;
    if (worker.has_gate) arch::set_gate_caller(&worker);
    errno = saved_errno;
  }
  if (status.mode == Mode::kNative) return listener.leave_alone();
  if (listener.holds() && status.mode != Mode::kQueue) status.mode = Mode::kQueue;
}

void take_client(Listener& listener, int flags, NextAccept next, Arrival& arrival) {
  listener.flags = flags;
  if (worker.announcer.take(listener.fd, flags, arrival)) return;
  do {
    if (listener.helper_has_clients && is_owner &&
        worker.announcer.accept_while_held(listener, next, arrival))
      return;
  } while (!next_client(listener, next, false, arrival) && !dry_run::is_child());
}

// A signal that was kept back for an upload comes when the program would wait, as it would have natively, and
// at the latest when the program answers or lets go. Returns a result if the call is not to be made.
[[gnu::cold]] std::optional<long> deliver_kept_signal(const Call& call) {
  const int fd = call.get<int>(0);
  if (reads(call) && !io::has_enough_for(call)) {
    const bool blocks =
        worker.client.has(fd) && !(io::flags_of(call) & MSG_DONTWAIT) && kernel::is_blocking(fd);
    if (stop_signals::deliver() >= least_to_fail(kernel::timeout_of(fd, SO_RCVTIMEO)) && blocks)
      return -EINTR;
  } else if (waits(call) && !worker.announcer.has_client()) {
    Wait wait(call);
    const int client = wait ? worker.client.find_in(wait) : -1;
    if (client >= 0 && kernel::poll(client, wait.asks(client)) != 0) return std::nullopt;
    if (stop_signals::deliver() != Interruption::kNone && wait && wait.timeout() != 0)
      return wait.finish(-EINTR);
  } else if (writes(call) || is_one_of(call, SYS_sendfile, SYS_close)) {
    if (worker.client.has(fd) || find_listener(fd)) stop_signals::deliver();
  } else if (is_one_of(call, SYS_recvmmsg, SYS_splice, SYS_connect, SYS_flock, SYS_nanosleep,
                       SYS_clock_nanosleep)) {
    stop_signals::deliver();
  }
  return std::nullopt;
}

[[gnu::noinline]] std::optional<long> serve_wait(const Call& call) {
  Wait wait(call);
  if (!wait) return worker.client.share(false), std::nullopt;
  const int client = worker.client.find_in(wait);
  const auto is_asked = [&](const Listener& each) { return (wait.asks(each.fd) & POLLIN) != 0; };
  if (std::ranges::none_of(listeners(), is_asked))
    return client >= 0 ? worker.client.wait(client, wait) : std::nullopt;
  for (Listener& each : listeners()) each.is_polled = true;
  worker.client.end(client >= 0);
  for (Listener& each : listeners()) follow_evidence(each);
  if (std::ranges::none_of(listeners(), &Listener::holds) && !worker.announcer.has_client())
    return std::nullopt;
  const long result = worker.announcer.wait_for_clients(wait, worker.next_accept);
  return dry_run::is_child() ? dry_run::serve(call) : wait.finish(result);
}

void await_drains(Listener& listener) {
  if (!std::exchange(listener.has_drains, false)) return;
  constexpr ino_t kFirstPidNamespace = 0xeffffffc;  // PROC_PID_INIT_INO
  struct stat space {};
  raw::call(SYS_newfstatat, AT_FDCWD, "/proc/self/ns/pid", &space, 0);
  HelperLink(listener).ask(
      {.kind = Message::kAwait, .time = space.st_ino == kFirstPidNamespace ? kPatienceAtExit : kNever});
}

void before_close(int fd) {
  if (is_in_child()) return;
  worker.announcer.before_close(fd);
  worker.client.before_close(fd);
  Wait::note_closed(fd);
  Listener* listener = fd >= 0 ? find_listener(fd) : nullptr;
  if (!listener) return;
  // Without the listener, the helper cannot be found later.
  if (worker.client.listener() == listener) worker.client.end();
  await_drains(*listener);
  *listener = {};
}

long duplicate(const Call& call) {
  if (replaces(call) && call.get<int>(0) == call.get<int>(1)) return call.make();
  if (replaces(call) && kernel::inode_of(call.get<int>(0)) != 0) before_close(call.get<int>(1));
  const long copy = call.make();
  if (copy >= 0 && worker.client.has(call.get<int>(0)) && !is_in_child()) worker.client.add_duplicate(copy);
  return copy;
}

// Descriptors in a message could be any.
bool may_pass_descriptors(const Call& call) {
  const auto* message = call.get<msghdr*>(1);
  return call.number == SYS_sendmmsg || !is_readable(message, sizeof *message) ||
         message->msg_controllen != 0;
}

// Off the main stack a check is a system call, and a server gives the same buffer every time.
bool is_good_address_buffer(char* peer, int* size) {
  static constinit std::atomic<uintptr_t> last_good = 0;
  const uintptr_t both = raw::word(peer) ^ std::rotl<uintptr_t>(raw::word(size), 32);
  if (last_good.load(std::memory_order_relaxed) == both) return *size >= 0;
  if (!is_writable(size, sizeof *size) || *size < 0 ||
      !is_writable(peer, std::min<size_t>(*size, sizeof(sockaddr_storage))))
    return false;
  last_good = both;
  return true;
}

}  // namespace

std::optional<long> serve(const Call& call) {
  if (dry_run::is_child()) return dry_run::serve(call);
  if (!is_owner || has_seccomp_filter()) return std::nullopt;
  if (stop_signals::are_kept()) [[unlikely]] {
    if (const std::optional<long> result = deliver_kept_signal(call)) return result;
  }
  Client& client = worker.client;
  const int fd = call.get<int>(0);
  const bool is_client = client.has(fd) && !is_in_child();
  switch (call.number) {
    case SYS_read:
    case SYS_readv:
    case SYS_recvfrom:
    case SYS_recvmmsg:
    case SYS_recvmsg:
      return is_client ? client.read(fd, io::flags_of(call)) : std::nullopt;
    case SYS_sendmsg:
    case SYS_sendmmsg:
      if (client && may_pass_descriptors(call) && !is_in_child()) {
        is_client ? client.before_other_write() : client.note_handed_on();
        return client.share(false), std::nullopt;
      }
      [[fallthrough]];
    case SYS_write:
    case SYS_writev:
    case SYS_sendto:
    case SYS_sendfile:
      return is_client ? client.write(call) : std::nullopt;
    case SYS_splice:
      notice(Use::kWrite, call.get<int>(2));
      return is_client ? client.read(fd, 0) : std::nullopt;
    case SYS_pwritev2:
      return notice(Use::kWrite, fd), std::nullopt;
    case SYS_shutdown:
      return is_client ? client.shut_down(call) : std::nullopt;
    case SYS_getsockopt:
    case SYS_setsockopt:
      if (call.get<int>(1) == SOL_SOCKET && call.get<int>(2) == SO_LINGER) notice(Use::kLinger, fd);
      return std::nullopt;
    case SYS_close:
      return before_close(fd), std::nullopt;
    case SYS_close_range:
      return notice(Use::kCloseMany), std::nullopt;
    case SYS_fcntl:
      if (call.get<int>(1) != F_DUPFD && call.get<int>(1) != F_DUPFD_CLOEXEC) return std::nullopt;
      [[fallthrough]];
    case SYS_dup:
    case nr::dup2:
    case SYS_dup3:
      return duplicate(call);
    case SYS_epoll_ctl: {
      const long result = kernel::make(call);
      if (result == 0) Wait::note_epoll_ctl(call);
      return result;
    }
    case SYS_io_uring_enter:
    case SYS_io_submit:
      return client.share(false), std::nullopt;
    case nr::fork:
    case nr::vfork:
    case SYS_clone:
    case SYS_clone3:
    case SYS_execve:
    case SYS_execveat:
      return notice(Use::kSpawn), std::nullopt;
    case SYS_wait4:
    case SYS_waitid:
      if (!(call.get<int>(call.number == SYS_wait4 ? 2 : 3) & WNOHANG)) notice(Use::kAwaitChild);
      return std::nullopt;
    case SYS_exit:
    case SYS_exit_group:
      return notice(Use::kExit), std::nullopt;
    default:
      return waits(call) && !is_in_child() ? serve_wait(call) : std::nullopt;
  }
}

long Worker::serve(const Call& call) {
  if (!stop_signals::are_kept()) [[likely]] {
    if (const std::optional<long> result = client.serve_quickly(call)) return *result;
  }
  const std::optional<long> result = queue::serve(call);
  return result ? *result : kernel::make_cancellable(call);
}

CallHandler* handler() { return is_watching() || dry_run::is_child() ? &worker : nullptr; }

bool needs_notice() { return !worker.has_gate && is_watching() && !dry_run::is_child(); }

void notice(Use use, int fd) {
  if (!is_owner || has_seccomp_filter() || dry_run::is_child() || is_in_child()) return;
  Client& client = worker.client;
  if (use != Use::kLinger && (use != Use::kWrite || client.has(fd))) stop_signals::deliver();
  switch (use) {
    case Use::kLinger:
      return client.has(fd) ? client.await_backlog() : void();
    case Use::kWrite:
      return client.has(fd) ? client.before_other_write() : void();
    case Use::kStream:
      return client.has(fd) ? client.share(true) : void();
    case Use::kReplace:
      return before_close(fd);
    case Use::kAwaitChild:
      return client.note_child_awaited();
    case Use::kSpawn:
      client.note_handed_on();
      [[fallthrough]];
    case Use::kCloseMany:
      worker.announcer.withdraw();
      client.share(false);
      if (use == Use::kSpawn) worker.spawning = raw::call(SYS_getpid);
      return;
    case Use::kExit:
      worker.announcer.withdraw();
      return void(std::ranges::for_each(listeners(), await_drains));
  }
}

void before_thread() {
  if (!is_owner || dry_run::is_child()) return;
  worker.client.note_handed_on();
  worker.announcer.withdraw();
  if (status.mode == Mode::kThreads) return;
  worker.client.share(false);
  close_gate();
  if (status.mode == Mode::kQueue) status.mode = Mode::kIdle;
}

std::optional<long> accept(const Call& call, NextAccept next) {
  if (dry_run::is_child()) return dry_run::serve(call);
  const int fd = call.get<int>(0);
  const int flags = call.get<int>(3);
  auto* peer = call.get<char*>(1);
  auto* size = call.get<int*>(2);
  if (fd < 0 || (flags & ~(SOCK_CLOEXEC | SOCK_NONBLOCK))) return std::nullopt;
  if (is_owner && is_in_child()) restart_in_child();
  const bool owns = take_ownership();
  if (peer && !is_good_address_buffer(peer, size)) return std::nullopt;

  Listener* known = owns ? find_listener(fd) : nullptr;
  if (owns) {
    worker.next_accept = next;
    if (worker.client) worker.client.end();
    if (!worker.announcer.has_client()) stop_signals::deliver();
  }
  Arrival arrival;
  if (known) [[likely]] {
    follow_evidence(*known);
    take_client(*known, flags, next, arrival);
  } else {
    Listener unknown = {.fd = fd, .state = owns ? State::kLearning : State::kLeftAlone};
    take_client(unknown, flags, next, arrival);
    if (owns && arrival.fd >= 0 && !has_seccomp_filter()) known = add_listener(unknown);
  }
  if (dry_run::is_child()) return dry_run::serve(call);
  if (arrival.fd < 0) return arrival.fd;
  if (peer) {
    std::memcpy(peer, &arrival.peer.storage, std::min<size_t>(*size, arrival.peer.size));
    *size = arrival.peer.size;
  }
  const bool is_watched = known && known->state != State::kLeftAlone && !has_seccomp_filter();
  const bool sees_calls = owns && status.mode == Mode::kQueue && (worker.has_gate || are_hooks_complete);
  if (is_watched) worker.client.begin(*known, arrival, sees_calls);
  if (owns && !(is_watched && sees_calls)) stop_signals::deliver();
  return arrival.fd;
}

}  // namespace coshim::queue
