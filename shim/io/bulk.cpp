// Transfers that have no way to say "do not wait". Each waits for readiness first, and then makes the
// call by the route that copes if it blocks after all. A call that might return without waiting, as for a bad
// argument or because of its other descriptor, takes that route at once.
#include <fcntl.h>
#include <linux/sock_diag.h>
#include <sys/ioctl.h>
#include <sys/socket.h>

#include <algorithm>
#include <array>
#include <bit>
#include <climits>

#include "shim/io/catch_up.h"
#include "shim/io/dispatch.h"
#include "shim/io/operation.h"
#include "shim/io/readiness.h"

namespace coshim::io {
namespace {

// A socket's accounts, which include overhead.
struct SendBuffer {
  explicit SendBuffer(int socket) {
    const auto memory = socket_option<std::array<uint32_t, SK_MEMINFO_VARS>>(socket, SO_MEMINFO);
    used = std::max(memory[SK_MEMINFO_WMEM_QUEUED], memory[SK_MEMINFO_WMEM_ALLOC]);
    free = memory[SK_MEMINFO_SNDBUF] - std::min(used, memory[SK_MEMINFO_SNDBUF]);
  }

  uint32_t used;
  uint32_t free;
};

// About how much a writable socket takes without blocking.
size_t room_in(int socket) {
  constexpr size_t kAtLeast = 1024;
  return std::max<size_t>(SendBuffer(socket).free / 2, kAtLeast);
}

// How much a sendfile or splice could read now. 0 if nothing, or if it would fail.
int64_t bytes_at_source(const Call& call) {
  if (call.number == SYS_splice) {
    int held = 0;
    raw::call(SYS_ioctl, call.get<int>(0), FIONREAD, &held);
    return held;
  }
  const int file = call.get<int>(1);
  long offset = raw::call(SYS_lseek, file, 0, SEEK_CUR);
  if (call.with(3, 0).make() != 0 || (call.get<void*>(2) && !copy_in(offset, call.get<void*>(2)))) return 0;
  return std::max<int64_t>(status_of(file).st_size - offset, 0);
}

// poll reports room only once much of the buffer is free, but the kernel sends for as long as any is.
bool may_end_without_waiting(Operation& out, const Call& call, size_t wanted) {
  constexpr int64_t kOvershoot = 64 << 10;
  const int64_t left = std::min<int64_t>(bytes_at_source(call), wanted);
  return left == 0 || out.use([&](int socket) {
    const SendBuffer buffer(socket);
    return buffer.used == 0 || (buffer.free != 0 && left <= buffer.free + kOvershoot);
  });
}

// Returns as Operation::wait does.
long wait_for_room(Task& self, Operation& out, const Call& call, size_t wanted) {
  if (out.is_ready() || (self.can_block_alone() && may_end_without_waiting(out, call, wanted))) return 0;
  long outcome = 0;
  do {
    outcome = out.wait(WaitReason::kWrite);
  } while (outcome == 0 && !out.is_ready());
  const auto free_in = [](int socket) { return SendBuffer(socket).free; };
  return outcome == -EAGAIN && self.can_block_alone() && out.use(free_in) != 0 ? 0 : outcome;
}

bool is_blocking_stream(Operation& operation) {
  return is_stream(operation.kind()) && !operation.descriptor->is_nonblocking();
}

// Makes a splice between the files that it began with, though either may have been closed since.
long splice(Task& self, Descriptor& in, Descriptor& out, const Call& call) {
  return in.use([&](int from) {
    return out.use([&](int to) { return self.kernel_call(call.with(0, from).with(2, to)); });
  });
}

// Moves the count at `count_index` into the socket, a piece at a time. `move` makes the call for one piece.
template <class Move>
long fill_socket(Task& self, Operation& out, const Call& call, int count_index, Move move) {
  const size_t size = std::min<size_t>(call.get<size_t>(count_index), 0x7ffff000);
  Call next = call;
  size_t done = 0;
  do {
    long moved = wait_for_room(self, out, call, size - done);
    size_t piece = size - done;
    if (moved == 0) piece = std::min<size_t>(piece, out.use(room_in));
    if (moved == 0 || moved == -kCannotWait) moved = move(next.with(count_index, piece));
    if (done != 0) out.note_late_error(moved);
    if (moved < 0) return done != 0 ? static_cast<long>(done) : moved;
    done += moved;
    if (static_cast<size_t>(moved) < piece) break;
    out.renew_timeout();  // The kernel, too, sends in pieces that have a timeout each.
    // splice stops when its pipe is empty.
    if (call.number == SYS_splice) next.arguments[5] |= SPLICE_F_NONBLOCK;
  } while (done < size);
  return done;
}

bool is_good_header(const void* address) {
  msghdr message{};
  iovec first{};
  return copy_in(message, address) && message.msg_iovlen - 1 < IOV_MAX && copy_in(first, message.msg_iov) &&
         static_cast<ssize_t>(first.iov_len) >= 0 && static_cast<int>(message.msg_namelen) >= 0;
}

}  // namespace

long sys_sendfile(Task& self, const Call& call) {
  Operation out(self, call.get<int>(0), Direction::kOut);
  constexpr unsigned kShape = 128;
  const bool may_combine = self.deferrer() && out.kind() == Kind::kTcp;
  if (self.deferrer()) rule_out_deferring(call.get<int>(1));
  if (!may_combine) end_burst(self);
  long count = may_combine ? before_write(self, *out.descriptor, call.get<int>(0),
                                          kShape + std::bit_width(call.get<size_t>(3)))
                           : 0;
  const auto move = [&](const Call& piece) { return out.in_kernel(piece, Blocks::kRarely); };
  if (count == 0)
    count =
        call.get<long>(3) > 0 && is_blocking_stream(out) ? fill_socket(self, out, call, 3, move) : move(call);
  if (may_combine) after_write(self, *out.descriptor, count);
  return count;
}

long sys_splice(Task& self, const Call& call) {
  Operation in(self, call.get<int>(0), Direction::kIn);
  Operation out(self, call.get<int>(2), Direction::kOut);
  constexpr unsigned kKnownFlags = SPLICE_F_MOVE | SPLICE_F_NONBLOCK | SPLICE_F_MORE | SPLICE_F_GIFT;
  const bool is_plain = call.get<long>(4) > 0 && call.get<long>(1) == 0 && call.get<long>(3) == 0 &&
                        !(call.get<unsigned>(5) & ~kKnownFlags);
  const auto move = [&](const Call& piece) { return splice(self, *in.descriptor, *out.descriptor, piece); };
  if (is_plain && in.kind() == Kind::kPipe && is_blocking_stream(out))
    return fill_socket(self, out, call, 4, move);
  if (is_plain && in.kind() == Kind::kTcp && out.kind() == Kind::kPipe && is_blocking_stream(in) &&
      !in.is_ready() && events_of(call.get<int>(2), POLLOUT) == POLLOUT &&
      !in.descriptor->has_low_water_mark() && socket_option<int>(call.get<int>(0), SO_ACCEPTCONN) == 0) {
    const long outcome = in.wait_until_ready(WaitReason::kRead);
    return outcome != 0 && outcome != -kCannotWait ? outcome : move(call);
  }
  return in.in_kernel(call, Blocks::kRarely);
}

long sys_recvmmsg(Task& self, const Call& call) {
  Operation in(self, call.get<int>(0), Direction::kIn);
  // A timeout runs from the start of the call, though it is looked at only after each datagram.
  if (in.kind() == Kind::kDatagram && call.get<unsigned>(2) != 0 && !(call.get<int>(3) & ~MSG_WAITFORONE) &&
      !call.get<void*>(4) && is_good_header(call.get<void*>(1))) {
    const long outcome = in.wait_until_ready(WaitReason::kRead);
    if (outcome != 0 && outcome != -kCannotWait) return outcome;
  }
  return in.in_kernel(call, Blocks::kRarely);
}

}  // namespace coshim::io
