#include "shim/queue/backlog.h"

#include <fcntl.h>
#include <sys/time.h>

#include <algorithm>
#include <climits>

#include "shim/io/buffers.h"
#include "shim/status/host.h"
#include "shim/status/status.h"

namespace coshim::queue {
namespace {

using kernel::SignalBlock;

// A reader that makes room sooner than this is not worth two more copies of its reply.
constexpr Nanoseconds kSlow = 25 * kMillisecond;
// The smallest send buffer that TCP starts with.
constexpr size_t kFitsAnyBuffer = 16 << 10;
constexpr size_t kMostInOneCall = 0x7ffff000;

}  // namespace

// Any call that sends plain bytes, and how far it has got.
class Backlog::Write {
 public:
  explicit Write(const Call& call)
      : client(call.get<int>(0)), flags(io::flags_of(call)), call_(call), buffers_(call) {}

  bool is_plain() const {
    const msghdr& message = buffers_.message;
    return !(flags & ~(MSG_NOSIGNAL | MSG_MORE | MSG_DONTWAIT | MSG_EOR)) && !message.msg_name &&
           message.msg_controllen == 0 && message.msg_iovlen <= IOV_MAX;
  }
  bool is_from_file() const { return call_.number == SYS_sendfile; }

  // The kernel must have seen the list of buffers first.
  size_t size() const {
    return std::min(is_from_file() ? call_.get<size_t>(3) : buffers_.size(), kMostInOneCall);
  }
  bool is_over() const { return is_at_end_ || done == size(); }

  // Returns 0 or -errno.
  long send(int to, int more_flags) {
    // Linux raises no SIGPIPE once some bytes have gone.
    return count(is_from_file() ? send_file(to, more_flags & MSG_DONTWAIT)
                                : send_bytes(to, flags | more_flags | (done != 0 ? MSG_NOSIGNAL : 0)));
  }
  long count(long result) {
    is_at_end_ = result == 0;
    done += std::max(result, 0L);
    return std::min(result, 0L);
  }

  const int client;
  const int flags;
  size_t done = 0;
  bool was_cut_short = false;  // The last send took less than it was given.

 private:
  long send_bytes(int to, int all_flags) {
    const iovec part = done == 0 ? iovec{} : buffers_.part_after(done);
    const long count = done == 0 ? raw::call(SYS_sendmsg, to, &buffers_.message, all_flags)
                                 : raw::call(SYS_sendto, to, part.iov_base, part.iov_len, all_flags);
    was_cut_short = count > 0 && static_cast<size_t>(count) < (done == 0 ? size() : part.iov_len);
    return count;
  }

  // It has no flags. No other descriptor shares the socket's, and signals are blocked.
  long send_file(int to, bool must_not_wait) {
    const long before = raw::call(SYS_fcntl, to, F_GETFL);
    if (must_not_wait) raw::call(SYS_fcntl, to, F_SETFL, before | O_NONBLOCK);
    const long count = call_.with(0, to).with(3, size() - done).make();
    if (must_not_wait) raw::call(SYS_fcntl, to, F_SETFL, before);
    was_cut_short = static_cast<size_t>(count) < size() - done;
    return count;
  }

  const Call& call_;
  io::Buffers buffers_;
  bool is_at_end_ = false;
};

// A program with a timeout has its own plan for a slow reader, which stands unless somebody is kept waiting.
bool Backlog::should_open(Nanoseconds waited, bool has_room, Nanoseconds timeout) {
  blocked_for_ += waited;
  return blocked_for_ >= kSlow && ((!has_room && timeout == kNever) || has_waiting_client());
}

void Backlog::open(Listener& listener, int client, Nanoseconds timeout) {
  HelperLink link(listener);
  // Another thread could write to the socket unseen.
  cannot_open_ =
      has_other_threads() ||
      !link.ask({.kind = Message::kDrain, .time = timeout}, client, HelperLink::IfAbsent::kStart) ||
      link_.adopt(link.release().release()) != 0;
  if (cannot_open_) return;
  kernel::set_option(link_.number(), SO_SNDTIMEO, kernel::option<timeval>(client, SOL_SOCKET, SO_SNDTIMEO));
  state_ = State::kOpen;
  client_ = client;
  timeout_ = timeout;
  had_alarm_ = kernel::time_to_alarm() != kNever;
  id_ = link.reply.message.id;
  listener.has_drains = true;
  status.count_sent_to_helper(status.drains);
}

long Backlog::read_result(int flags) {
  int error = 0;
  const long count = raw::call(SYS_recvfrom, link_.number(), &error, sizeof error, flags, nullptr, nullptr);
  if (count == -EAGAIN || count == -EINTR) return count;
  if (count != sizeof error) {
    error = ECONNRESET;
    kernel::abort_connection(client_);  // The helper has died, and later bytes must not follow a gap.
  }
  // The socket itself goes on giving EPIPE, with its signal.
  if (error != EPIPE) error_ = error;
  state_ = State::kNone;
  link_.close();
  return 0;
}

void Backlog::begin_finishing(Nanoseconds timeout) {
  if (state_ == State::kOpen) {
    state_ = State::kFinishing;
    raw::call(SYS_shutdown, link_.number(), SHUT_WR);
  }
  const timespec span = to_timespec(timeout == kNever ? 0 : timeout + kMicrosecond);
  kernel::set_option(link_.number(), SO_RCVTIMEO, timeval{span.tv_sec, span.tv_nsec / kMicrosecond});
  raw::call(SYS_fcntl, link_.number(), F_SETFL, 0);
}

void Backlog::finish() {
  if (is_open()) begin_finishing(kNever);
  while (is_open()) read_result(0);
}

// Natively an alarm that was set after the write would have started only once that was over.
long Backlog::finish_as_write(bool may_block) {
  const itimerval off{};
  itimerval alarm{};
  if (!had_alarm_ && kernel::time_to_alarm() != kNever) raw::call(SYS_setitimer, ITIMER_REAL, &off, &alarm);
  begin_finishing(timeout_);
  pollfd entries[] = {{link_.number(), POLLIN, 0}, {client_, POLLIN, 0}};
  timespec span = to_timespec(timeout_);
  long result = may_block ? 0 : raw::call(SYS_ppoll, entries, std::size(entries), &span, nullptr, 0);
  if (result >= 0) result = read_result(may_block ? 0 : MSG_DONTWAIT);
  if (timerisset(&alarm.it_value)) raw::call(SYS_setitimer, ITIMER_REAL, &alarm, nullptr);
  return result;
}

void Backlog::reset() {
  link_.close();
  state_ = State::kNone;
  cannot_open_ = false;
  error_ = 0;
  written_ = 0;
  blocked_for_ = 0;
}

// Returns -kDeclined if the rest is for write_rest, and otherwise 0 or -errno.
long Backlog::write_until_stalled(Listener& listener, Write& write) {
  const SignalBlock block;
  const Nanoseconds own_timeout = kernel::timeout_of(write.client, SO_SNDTIMEO);
  const Nanoseconds timeout = std::min(own_timeout, kernel::time_to_alarm());
  const Deadline deadline = Deadline::after(own_timeout);
  for (bool is_full = !write.is_from_file(); !write.is_over();) {
    if (is_full) {
      const Nanoseconds began = now();
      const int events = kernel::poll(write.client, POLLOUT, std::min(kSlow, deadline.remaining()));
      // The error stays with the socket, for the next call.
      if ((events & ~POLLOUT) && write.done != 0) return 0;
      if (const auto pending = block.pending(); events == 0 && pending != Interruption::kNone) {
        if (write.done != 0 || pending == Interruption::kFails || deadline.is_set()) return -EINTR;
      }
      block.deliver();
      if (events == 0 && deadline.remaining() == 0) return -EAGAIN;
      if (!(events & ~POLLOUT) && should_open(now() - began, events != 0, timeout)) {
        open(listener, write.client, timeout);
        return -kDeclined;
      }
    }
    const long result = write.send(write.client, MSG_DONTWAIT);
    if (result != 0 && result != -EAGAIN) return result;
    is_full = result != 0 || (write.was_cut_short && !write.is_from_file());
  }
  return 0;
}

// It blocks, times out and is interrupted as a write to the client would be.
long Backlog::write_rest(Write& write) {
  if (is_open())
    raw::call(SYS_fcntl, link_.number(), F_SETFL, kernel::is_blocking(write.client) ? 0 : O_NONBLOCK);
  long result = 0;
  do {
    result = write.send(is_open() ? link_.number() : write.client, 0);
  } while (result == 0 && !write.is_over() && !write.was_cut_short);
  return result;
}

std::optional<long> Backlog::write(Listener& listener, const Call& call, std::optional<long> first_try) {
  Write write(call);
  long result = 0;
  if (is_open()) [[unlikely]] {
    const bool may_wait = !(write.flags & MSG_DONTWAIT) && kernel::is_blocking(write.client);
    if (read_result(MSG_DONTWAIT) != 0 && !is_shut_down() &&
        (state_ == State::kFinishing || !write.is_plain())) {
      if (!may_wait && state_ == State::kFinishing) return -EAGAIN;
      if (const long error = finish_as_write()) return error;
    }
  }
  if (error_ != 0) return take_error();
  if (is_open()) {
    result = write_rest(write);
  } else if (cannot_open_ || !write.is_plain() || (write.flags & MSG_DONTWAIT) ||
             (write.is_from_file() && (written_ += write.size()) <= kFitsAnyBuffer)) {
    return std::nullopt;
  } else {
    result = first_try              ? write.count(*first_try)
             : write.is_from_file() ? -EAGAIN
                                    : write.send(write.client, MSG_DONTWAIT);
    if (result == -ENOTSOCK) return std::nullopt;
    written_ += write.done;
    if ((result == -EAGAIN || (result == 0 && !write.is_over()))) {
      if (!kernel::is_blocking(write.client) && write.is_from_file()) return std::nullopt;
      if (kernel::is_blocking(write.client)) result = write_until_stalled(listener, write);
      if (result == -kDeclined) result = write_rest(write);
    }
  }
  if (write.done != 0 && result == -ECONNRESET) error_ = ECONNRESET;
  return write.done != 0 ? write.done : result;
}

std::optional<long> Backlog::wait_for_room(Listener& listener, int client, Wait& wait) {
  const Nanoseconds timeout = std::min(wait.timeout(), kernel::time_to_alarm());
  if (!wait.is_level(client)) return finish(), std::nullopt;
  while (!cannot_open_) {
    const Nanoseconds slice = std::min(kSlow, wait.remaining());
    const Nanoseconds began = now();
    if (is_open()) read_result(MSG_DONTWAIT);
    pollfd link = {link_.number(), static_cast<short>(state_ == State::kFinishing ? POLLIN : POLLOUT), 0};
    timespec span = to_timespec(slice);
    if (is_open() && raw::call(SYS_ppoll, &link, 1, &span, nullptr, 0) == -EINTR) return wait.finish(-EINTR);
    if (wait.make(is_open() ? 0 : slice) < 0) return wait.finish(wait.count());
    if (is_open() && link.revents != 0) wait.report(client, POLLOUT, true);
    if (!is_open() && should_open(now() - began, wait.count() != 0, timeout)) {
      const SignalBlock block;
      open(listener, client, timeout);
    }
    if (wait.count() != 0 || wait.remaining() == 0) return wait.finish(wait.count());
  }
  return wait.finish(wait.make(wait.remaining()));
}

std::optional<long> Backlog::shut_down(Listener& listener, const Call& call) {
  const int how = call.get<int>(1);
  if (!is_open() || (how != SHUT_WR && how != SHUT_RDWR)) return std::nullopt;
  if (state_ == State::kOpen) {
    const SignalBlock block;
    if (HelperLink(listener).ask({.kind = Message::kShutdown, .id = id_})) {
      state_ = State::kShutDown;
      raw::call(SYS_shutdown, link_.number(), SHUT_WR);
    }
  }
  if (!is_shut_down()) return finish(), std::nullopt;
  return how == SHUT_RDWR ? call.with(1, SHUT_RD).make() : 0;
}

}  // namespace coshim::queue
