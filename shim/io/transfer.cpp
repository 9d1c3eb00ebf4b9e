// Reads and writes. Each is tried with MSG_DONTWAIT or RWF_NOWAIT, never with O_NONBLOCK: that flag
// belongs to the open file, and other processes would see it change.
#include <linux/magic.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/uio.h>

#include <algorithm>
#include <bit>
#include <climits>
#include <span>

#include "core/environment.h"
#include "shim/io/catch_up.h"
#include "shim/io/dispatch.h"
#include "shim/io/presumption.h"
#include "shim/io/readiness.h"

namespace coshim::io {
namespace {

// The most that Linux moves in one call.
constexpr size_t kLongestTransfer = 0x7ffff000;

// The program's buffers, and how far through them a call has come. It reads the program's iovec array
// only after the kernel has accepted it.
class Buffers {
 public:
  Buffers(const iovec* parts, size_t count) : parts_(parts), count_(count) {}

  size_t count() const { return count_; }
  size_t size() const {
    size_t total = 0;
    for (const iovec& part : std::span(parts_, count_)) total += part.iov_len;
    return std::min(total, kLongestTransfer);
  }

  // Moves more, from `done` bytes on, and never blocks.
  [[gnu::noinline]] long move(int fd, Kind kind, Direction direction, size_t done, int flags) const {
    const iovec* part = parts_;
    size_t skip = done;
    while (skip != 0 && skip >= part->iov_len) skip -= part++->iov_len;
    size_t count = count_ - (part - parts_);
    iovec rest{};
    if (skip != 0) {
      rest = {static_cast<char*>(part->iov_base) + skip,
              std::min(part->iov_len - skip, kLongestTransfer - done)};
      part = &rest;
      count = 1;
    }
    const bool in = direction == Direction::kIn;
    if (!is_socket(kind))
      return raw::call(in ? SYS_preadv2 : SYS_pwritev2, fd, part, count, -1, -1, RWF_NOWAIT);
    msghdr message = {nullptr, 0, const_cast<iovec*>(part), count, nullptr, 0, 0};
    const long moved = raw::call(in ? SYS_recvmsg : SYS_sendmsg, fd, &message, flags | MSG_DONTWAIT);
    has_dropped_control_ = message.msg_flags & MSG_CTRUNC;
    return moved;
  }
  // Whether the last move met ancillary data.
  bool has_dropped_control() const { return has_dropped_control_; }

  // Leaves the rest of the buffer in hand to the kernel, by the call that the program's seccomp filter knows.
  long move_in_kernel(Operation& operation, long number, size_t done, int flags) const {
    const iovec* part = parts_;
    while (done >= part->iov_len) done -= part++->iov_len;
    iovec rest = {static_cast<char*>(part->iov_base) + done, part->iov_len - done};
    msghdr message = {nullptr, 0, &rest, 1, nullptr, 0, 0};
    Call call = Call::of(number, -1, rest.iov_base, rest.iov_len, flags);
    if (number == SYS_writev) call = Call::of(number, -1, &rest, 1);
    if (number == SYS_sendmsg || number == SYS_recvmsg) call = Call::of(number, -1, &message, flags);
    return operation.in_kernel(call, Blocks::kProbably);
  }

 private:
  const iovec* parts_;
  size_t count_;
  mutable bool has_dropped_control_ = false;
};

// The file has no way not to wait or is not of the kind that its record says, or a seccomp filter objects.
bool is_refusal(long result) { return result == -EOPNOTSUPP || result == -ENOSYS || result == -ENOTSOCK; }

// Pipes have RWF_NOWAIT only from Linux 6.4, and not once they have been reopened. Other files are not waited
// for, as poll may be silent where a read returns at once: a named pipe that has had no writer is one.
[[gnu::noinline, gnu::cold]] long read_when_ready(Operation& operation, const Call& call) {
  long file_system[32] = {};  // A struct statfs, which begins with the type.
  if (operation.kind() == Kind::kPipe && !operation.descriptor->is_nonblocking())
    operation.use([&](int fd) { return raw::call(SYS_fstatfs, fd, file_system); });
  const long outcome = file_system[0] == PIPEFS_MAGIC ? operation.wait_until_ready(WaitReason::kRead) : 0;
  return outcome != 0 && outcome != -kCannotWait ? outcome : operation.in_kernel(call, Blocks::kRarely);
}

bool is_at_urgent_mark(Operation& operation) {
  int at_mark = 0;
  if (operation.kind() == Kind::kTcp)
    operation.use([&](int fd) { return raw::call(SYS_ioctl, fd, SIOCATMARK, &at_mark); });
  return at_mark != 0;
}

// Whether another attempt would take a broken connection's error, which Linux leaves for the next call.
bool has_only_error(int socket, bool is_reading) {
  int queued = 0;
  if (events_of(socket, 0) != (POLLERR | POLLHUP)) return false;
  if (is_reading) raw::call(SYS_ioctl, socket, FIONREAD, &queued);
  return queued == 0;
}

// Descriptors end a read, even one that has no room for them. These options add data to every message.
bool has_met_descriptors(Operation& operation, const Buffers& buffers) {
  constexpr int kPassPidfd = 76;
  return operation.kind() == Kind::kUnixStream && buffers.has_dropped_control() && operation.use([](int fd) {
    return !socket_option<int>(fd, SO_PASSCRED) && !socket_option<int>(fd, SO_PASSSEC) &&
           !socket_option<int>(fd, kPassPidfd);
  });
}

// Carries on with a blocking write, or a MSG_WAITALL read, that has moved only `done` bytes.
[[gnu::noinline, gnu::cold]] long finish(Operation& operation, long number, const Buffers& buffers,
                                         Direction direction, size_t done, int flags) {
  const bool in = direction == Direction::kIn;
  const Kind kind = operation.kind();
  // A socket's flag counts as it was when the call began.
  if (!operation.has_waited() && operation.descriptor->is_nonblocking()) return done;
  if (!in) flags |= MSG_NOSIGNAL;
  size_t timed_from = 0;
  for (const size_t size = buffers.size(); done < size;) {
    if (in && (is_at_urgent_mark(operation) || has_met_descriptors(operation, buffers))) break;
    // TCP has one timeout for the whole call, and a Unix socket has one for each buffer that it sends.
    if (!in && kind == Kind::kUnixStream && std::exchange(timed_from, done) != done)
      operation.renew_timeout();
    operation.begin_attempt();
    if (kind == Kind::kTcp && operation.use([in](int fd) { return has_only_error(fd, in); })) break;
    long moved = operation.use([&](int fd) { return buffers.move(fd, kind, direction, done, flags); });
    // A pipe loses RWF_NOWAIT once it has been spliced.
    if (moved == -EAGAIN || is_refusal(moved)) {
      if (kind == Kind::kPipe && operation.descriptor->is_nonblocking()) break;
      const long outcome =
          is_refusal(moved) ? -kCannotWait : operation.wait(in ? WaitReason::kRead : WaitReason::kWrite);
      if (outcome == 0) continue;
      if (outcome != -kCannotWait) break;
      moved = buffers.move_in_kernel(operation, number, done, flags);
    }
    operation.note_late_error(moved);
    if (moved <= 0) break;
    done += moved;
  }
  return done;
}

// Whether the call is after nothing but bytes, for one buffer.
bool is_plain_read(const Call& call, int flags) {
  return (call.number == SYS_read || (call.number == SYS_recvfrom && !call.get<void*>(4))) &&
         call.get<long>(2) > 0 && !(flags & ~(MSG_PEEK | MSG_WAITALL | MSG_DONTWAIT | MSG_NOSIGNAL));
}

// `attempt(fd, kind)` makes the program's own call without blocking.
template <class Attempt>
[[gnu::always_inline]] inline long receive(Task& self, const Call& call, const Buffers& buffers, int flags,
                                           Attempt attempt) {
  constexpr int kKnownFlags =
      MSG_PEEK | MSG_WAITALL | MSG_DONTWAIT | MSG_TRUNC | MSG_NOSIGNAL | MSG_CMSG_CLOEXEC;
  Operation operation(self, call.get<int>(0), Direction::kIn);
  const Kind kind = operation.kind();
  const bool needs_socket = call.number != SYS_read && call.number != SYS_readv;
  if (kind == Kind::kOther || (needs_socket && !is_socket(kind)))
    return operation.in_kernel(call, Blocks::kRarely);
  Descriptor& descriptor = *operation.descriptor;
  end_burst(self);
  const bool may_read_ahead = self.deferrer() && kind == Kind::kTcp && is_plain_read(call, flags);
  if (descriptor.deferred.peeked.load()) {
    if (!may_read_ahead) {
      consume_served(descriptor);
    } else if (const long count = self.deferrer()->read_ahead.serve(descriptor, call.get<void*>(1),
                                                                    call.get<size_t>(2), flags & MSG_PEEK);
               count != -kTryLater) {
      if (!descriptor.deferred.peeked.load(std::memory_order_relaxed))
        self.deferrer()->burst.note_dry(descriptor);
      self.turn.count_transfer(true);
      return count;
    }
  }
  const bool reads_ahead =
      may_read_ahead && !(flags & MSG_PEEK) && ReadAhead::is_worthwhile(descriptor, call.get<size_t>(2));
  if (flags & ~kKnownFlags) {
    descriptor.channel.mark_irregular();
    return operation.in_kernel(call, Blocks::kRarely);
  }
  const bool may_wait = !(flags & MSG_DONTWAIT);
  const bool wants_all = may_wait && (flags & MSG_WAITALL) && is_stream(kind);
  // A peek consumes nothing, and a message's ancillary data can end a read early.
  if ((wants_all &&
       ((flags & MSG_PEEK) || (kind != Kind::kTcp && (call.number == SYS_recvmsg || call.get<void*>(4))))) ||
      (may_wait && is_stream(kind) && descriptor.has_low_water_mark())) {
    return operation.in_kernel(call, Blocks::kProbably);
  }
  if (self.turn.kernel_reads_left != 0 && may_wait && kind == Kind::kTcp && !reads_ahead) {
    // Its events would only wake the loop that takes this one's place. Other waiters register anew.
    if (self.turn.kernel_reads_left-- == Turn::kKernelReads) {
      self.environment().poller().unwatch(descriptor.channel, call.get<int>(0));
      descriptor.channel.notify(EPOLLIN | EPOLLOUT, self.loop);
    }
    const long count = operation.in_kernel(call, Blocks::kProbably);
    return count == 0 ? descriptor.take_error() : count;
  }
  // Only a plain call is sure not to fail on its arguments, which it must do without waiting.
  const bool is_plain = (call.number == SYS_read || call.number == SYS_recvfrom) && call.get<long>(2) > 0;
  const bool blocks =
      may_wait && kind == Kind::kTcp &&
      (descriptor.is_exclusive() ? !descriptor.is_nonblocking() : presume_if_busy(self, operation));
  Nanoseconds empty_at = kNever;
  for (bool first = true;; first = false) {
    const uint32_t edges = operation.begin_attempt();
    if (!(first && blocks && is_plain && descriptor.seems_drained(edges))) {
      const long count = operation.use([&](int fd) {
        const long served = reads_ahead
                                ? self.deferrer()->read_ahead.start(descriptor, fd, edges, empty_at,
                                                                    call.get<void*>(1), call.get<size_t>(2))
                                : -kTryLater;
        return served != -kTryLater ? served : attempt(fd, kind);
      });
      if (may_read_ahead) ReadAhead::note_read(descriptor, call.get<size_t>(2), count);
      if (count > 0) {
        self.turn.count_transfer(true);
        const bool is_short = static_cast<size_t>(count) < buffers.size();
        if (is_short && !(flags & MSG_PEEK)) descriptor.note_drained(edges);
        if (is_short && self.deferrer()) self.deferrer()->burst.note_dry(descriptor);
        return is_short && wants_all ? finish(operation, call.number, buffers, Direction::kIn, count, flags)
                                     : count;
      }
      if (count == 0) return descriptor.take_error();
      if (is_refusal(count)) return read_when_ready(operation, call);
      if (count != -EAGAIN) return count;
      // With SO_PEEK_OFF, a peek fails although there are bytes before the offset.
      if (!(flags & MSG_PEEK)) descriptor.note_drained(edges);
      if (!may_wait) return count;
    }
    if (reads_ahead) empty_at = now();
    if (const long outcome = operation.wait(WaitReason::kRead)) {
      return outcome == -kCannotWait ? operation.in_kernel(call, Blocks::kProbably) : outcome;
    }
  }
}

// Writes that differ in this have a history each. A vector's size is not known until the kernel has taken it.
unsigned shape_of(const Call& call, const Buffers& buffers) {
  const bool is_vector = call.number == SYS_writev || call.number == SYS_sendmsg;
  return is_vector ? 64 + std::bit_width(buffers.count()) : std::bit_width(call.get<size_t>(2));
}

// Empty unless the call has one buffer and no address.
WriteBuffer::Bytes plain_bytes_of(const Call& call) {
  const bool is_plain = call.number == SYS_write || (call.number == SYS_sendto && !call.get<void*>(4));
  return {call.get<const char*>(1), is_plain ? std::min(call.get<size_t>(2), kLongestTransfer) : 0};
}

template <class Attempt>
[[gnu::always_inline]] inline long send(Task& self, const Call& call, const Buffers& buffers, int flags,
                                        Attempt attempt) {
  constexpr int kKnownFlags = MSG_DONTWAIT | MSG_NOSIGNAL | MSG_MORE | MSG_EOR | MSG_DONTROUTE | MSG_CONFIRM;
  Operation operation(self, call.get<int>(0), Direction::kOut);
  const Kind kind = operation.kind();
  const bool needs_socket = call.number != SYS_write && call.number != SYS_writev;
  bool may_combine = self.deferrer() && kind == Kind::kTcp && !(flags & ~(MSG_DONTWAIT | MSG_NOSIGNAL));
  if (!may_combine) {
    end_burst(self);
    if (kind == Kind::kTcp) push_held(*operation.descriptor);
  }
  if ((!is_socket(kind) && (kind != Kind::kPipe || needs_socket)) || (flags & ~kKnownFlags)) {
    return operation.in_kernel(call, Blocks::kRarely);
  }
  if (const long error = operation.descriptor->take_error()) return error;
  for (;;) {
    operation.begin_attempt();
    long count = may_combine ? before_write(self, *operation.descriptor, call.get<int>(0),
                                            shape_of(call, buffers), plain_bytes_of(call))
                             : 0;
    if (count == 0) count = operation.use([&](int fd) { return attempt(fd, kind); });
    if (std::exchange(may_combine, false)) after_write(self, *operation.descriptor, count);
    if (is_refusal(count)) return operation.in_kernel(call, Blocks::kRarely);
    self.turn.count_transfer(count > 0);
    if (flags & MSG_DONTWAIT) return count;
    if (count > 0 && static_cast<size_t>(count) < buffers.size()) {
      return finish(operation, call.number, buffers, Direction::kOut, count, flags);
    }
    if (count != -EAGAIN) return count;
    // epoll does not follow the queue of a peer that a datagram socket is not connected to.
    const long outcome = kind == Kind::kDatagram ? -kCannotWait : operation.wait(WaitReason::kWrite);
    if (outcome == -kCannotWait) return operation.in_kernel(call, Blocks::kProbably);
    if (outcome != 0) return outcome;
  }
}

// The program's own call, which has its flags at `index`, made not to wait.
auto without_waiting(const Call& call, int index) {
  return [&call, index](int fd, Kind) {
    const auto word = [&](int i) { return call.arguments[i] | (i == index ? MSG_DONTWAIT : 0); };
    return raw::call_in_line(call.number, fd, word(1), word(2), word(3), word(4), word(5));
  };
}

iovec one_buffer(const Call& call) { return {call.get<void*>(1), call.get<size_t>(2)}; }

// read and readv return at once for no bytes, where recv waits, and they differ on bad counts.
bool is_ordinary_vector(const Call& call) {
  iovec first{};
  return call.get<size_t>(2) - 1 < IOV_MAX && copy_in(first, call.get<void*>(1)) &&
         (first.iov_len != 0 || Buffers(call.get<iovec*>(1), call.get<size_t>(2)).size() != 0);
}

// For a call that fails or moves nothing.
[[gnu::cold]] long odd_call(Task& self, const Call& call) {
  end_burst(self);
  if (const DescriptorRef socket = DescriptorTable::find(call.get<int>(0))) catch_up(*socket);
  return self.kernel_call(call);
}

}  // namespace

long sys_read(Task& self, const Call& call) {
  if (call.get<long>(2) <= 0) return odd_call(self, call);
  const iovec part = one_buffer(call);
  const Buffers buffers(&part, 1);
  return receive(self, call, buffers, 0, [&](int fd, Kind kind) {
    if (!is_socket(kind)) return buffers.move(fd, kind, Direction::kIn, 0, 0);
    return raw::call_in_line(SYS_recvfrom, fd, part.iov_base, part.iov_len, MSG_DONTWAIT);
  });
}

long sys_readv(Task& self, const Call& call) {
  if (!is_ordinary_vector(call)) return odd_call(self, call);
  const Buffers buffers(call.get<iovec*>(1), call.get<size_t>(2));
  return receive(self, call, buffers, 0,
                 [&](int fd, Kind kind) { return buffers.move(fd, kind, Direction::kIn, 0, 0); });
}

long sys_recvfrom(Task& self, const Call& call) {
  const iovec part = one_buffer(call);
  const Buffers buffers(&part, 1);
  const int flags = call.get<int>(3);
  return receive(self, call, buffers, flags, [&](int fd, Kind kind) {
    if ((flags & MSG_WAITALL) && kind == Kind::kUnixStream && !call.get<void*>(4)) [[unlikely]]
      return buffers.move(fd, kind, Direction::kIn, 0, flags);
    return without_waiting(call, 3)(fd, kind);
  });
}

long sys_recvmsg(Task& self, const Call& call) {
  msghdr message{};
  if (!copy_in(message, call.get<void*>(1))) return odd_call(self, call);
  return receive(self, call, {message.msg_iov, message.msg_iovlen}, call.get<int>(2),
                 without_waiting(call, 2));
}

long sys_write(Task& self, const Call& call) {
  if (call.get<long>(2) < 0) return odd_call(self, call);
  const iovec part = one_buffer(call);
  const Buffers buffers(&part, 1);
  return send(self, call, buffers, 0, [&](int fd, Kind kind) {
    if (!is_socket(kind)) return buffers.move(fd, kind, Direction::kOut, 0, 0);
    return raw::call_in_line(SYS_sendto, fd, part.iov_base, part.iov_len, MSG_DONTWAIT);
  });
}

long sys_writev(Task& self, const Call& call) {
  if (!is_ordinary_vector(call)) return odd_call(self, call);
  const Buffers buffers(call.get<iovec*>(1), call.get<size_t>(2));
  return send(self, call, buffers, 0,
              [&](int fd, Kind kind) { return buffers.move(fd, kind, Direction::kOut, 0, 0); });
}

long sys_sendto(Task& self, const Call& call) {
  const iovec part = one_buffer(call);
  return send(self, call, {&part, 1}, call.get<int>(3), without_waiting(call, 3));
}

long sys_sendmsg(Task& self, const Call& call) {
  msghdr message{};
  if (!copy_in(message, call.get<void*>(1))) return odd_call(self, call);
  if (message.msg_controllen != 0) share_those_sent(self, call);
  return send(self, call, {message.msg_iov, message.msg_iovlen}, call.get<int>(2), without_waiting(call, 2));
}

}  // namespace coshim::io
