#include "shim/overlap/socket_waits.h"

#include <fcntl.h>
#include <sys/socket.h>

#include <algorithm>

#include "shim/io/buffers.h"
#include "shim/io/operation.h"
#include "shim/io/readiness.h"
#include "shim/syscalls/families.h"

namespace coshim::overlap {
namespace {

long read_without_waiting(const Call& call, io::Buffers& buffers) {
  const int index = io::flags_index_of(call);
  if (index == 0) return raw::call(SYS_recvmsg, call.get<int>(0), &buffers.message, MSG_DONTWAIT);
  return call.with(index, call.get<int>(index) | MSG_DONTWAIT).make();
}

std::optional<long> read_all(io::Operation& operation, const Call& call, io::Buffers& buffers) {
  size_t done = 0;
  while (done < buffers.size()) {
    operation.begin_attempt();
    const iovec part = buffers.part_after(done);
    long count = done == 0
                     ? read_without_waiting(call, buffers)
                     : raw::call(SYS_recvfrom, call.get<int>(0), part.iov_base, part.iov_len, MSG_DONTWAIT);
    if (count == -EAGAIN && (count = operation.wait(WaitReason::kRead)) == 0) continue;
    if (count == -kCannotWait && done == 0) return std::nullopt;
    if (count <= 0 && done == 0) return count;
    operation.note_late_error(count);
    if (count <= 0) break;
    done += count;
  }
  return done;
}

}  // namespace

std::optional<long> wait_before_reading(Connection& self, const Call& call) {
  if (!reads(call)) return std::nullopt;
  const int fd = call.get<int>(0);
  io::Operation operation(self, fd, io::Direction::kIn);
  if (!io::is_stream(operation.kind()) || operation.descriptor->is_nonblocking()) return std::nullopt;
  io::Buffers buffers(call);
  const int flags = io::flags_of(call) & ~(MSG_NOSIGNAL | MSG_CMSG_CLOEXEC);
  if (flags == MSG_WAITALL && buffers.message.msg_controllen == 0 && buffers.size() != 0)
    return read_all(operation, call, buffers);
  long outcome = 0;
  while (outcome == 0) {
    operation.begin_attempt();
    if (io::has_enough_for(call)) return std::nullopt;
    outcome = operation.wait(WaitReason::kRead);
  }
  if (outcome == -kCannotWait) return std::nullopt;
  // Linux returns the little that has come, in place of EAGAIN or EINTR.
  const long count = read_without_waiting(call, buffers);
  return count == -EAGAIN ? outcome : count;
}

std::optional<long> connect_when_room(Connection& self, const Call& call) {
  const int fd = call.get<int>(0);
  const io::DescriptorRef socket = io::DescriptorTable::find(call.number == SYS_connect ? fd : -1);
  if (!socket || socket->kind != io::Kind::kUnixStream) return std::nullopt;
  const Deadline deadline = Deadline::after(socket->timeout(io::Direction::kOut));
  const long flags = raw::call(SYS_fcntl, fd, F_GETFL);
  for (Nanoseconds pause = kMillisecond;; pause = std::min(2 * pause, 32 * kMillisecond)) {
    raw::call(SYS_fcntl, fd, F_SETFL, flags | O_NONBLOCK);
    const long result = call.make();
    raw::call(SYS_fcntl, fd, F_SETFL, flags);
    if (result != -EAGAIN || (deadline.is_set() && deadline.remaining() == 0)) return result;
    if (self.is_signalled(WaitReason::kWrite))
      return deadline.is_set() ? -kRestartUnlessHandled : -kRestartIfAllowed;
    self.arm();
    self.park(WaitReason::kConnect, fd, Deadline::after(pause));
  }
}

// Lingering for no time is how a program asks for a reset.
bool lingers(int fd) {
  const auto option = io::socket_option<linger>(fd, SO_LINGER);
  return option.l_onoff != 0 && option.l_linger != 0;
}

void stop_lingering(int fd) {
  const linger off = {0, 0};
  if (lingers(fd)) raw::call(SYS_setsockopt, fd, SOL_SOCKET, SO_LINGER, &off, sizeof off);
}

}  // namespace coshim::overlap
