// accept and connect, neither of which has MSG_DONTWAIT.
#include <fcntl.h>
#include <sys/socket.h>
#include <algorithm>

#include "core/loop.h"
#include "shim/io/accept.h"
#include "shim/io/dispatch.h"
#include "shim/io/operation.h"
#include "shim/io/presumption.h"
#include "shim/io/readiness.h"

namespace coshim::io {
namespace {

long set_file_lock(int fd, short type) {
  struct flock whole {};
  whole.l_type = type;
  return raw::call(SYS_fcntl, fd, F_SETLK, &whole);
}

// Nobody else uses this socket yet, so nobody sees the flag come and go.
long begin_connecting(const Call& call) {
  const int fd = call.get<int>(0);
  const long flags = raw::call(SYS_fcntl, fd, F_GETFL);
  if (flags < 0) return flags;
  raw::call(SYS_fcntl, fd, F_SETFL, flags | O_NONBLOCK);
  const long result = call.make();
  raw::call(SYS_fcntl, fd, F_SETFL, flags);
  return result;
}

// For an attempt that has failed or been shut down, after which a second connect might begin another.
long end_failed_attempt(int fd) {
  const int error = socket_option<int>(fd, SO_ERROR);
  const sockaddr nowhere = {AF_UNSPEC, {}};
  raw::call(SYS_connect, fd, &nowhere, sizeof nowhere);
  return error != 0 ? -error : -ECONNABORTED;
}

// accept takes a number before it looks at its file, and so fails without waiting if there is none.
bool is_table_full(const Task& self) {
  return raw::call(SYS_accept4, self.environment().poller().number(), nullptr, nullptr, 0) == -EMFILE;
}

// A listener that has had its clients to itself for a while is believed without a second poll. If that
// is wrong, the call blocks and the loop is handed off.
long wait_for_client(Task& self, Operation& operation) {
  constexpr uint8_t kBelieved = 64;
  std::atomic<uint8_t>& races_won = operation.descriptor->races_won;
  for (bool has_room = !self.can_block_alone();;) {
    const bool has_edge = operation.was_woken_by_edge();
    const uint8_t streak = races_won.load(std::memory_order_relaxed);
    if (has_edge && streak == kBelieved && self.can_block_alone()) return 0;
    const bool is_ready = operation.is_ready();
    if (has_edge)
      races_won.store(is_ready ? std::min<int>(streak + 1, kBelieved) : 0, std::memory_order_relaxed);
    if (is_ready) return 0;
    if (!operation.has_waited()) presume_if_busy(self, operation);
    if (!operation.is_presuming() && !std::exchange(has_room, true) && is_table_full(self))
      return -kCannotWait;
    if (const long result = operation.wait(WaitReason::kAccept, Channel::kOneAtATime)) return result;
  }
}

}  // namespace

long accept_under_lock(const Call& call, Descriptor& listener) {
  if (!listener.is_listener || listener.is_nonblocking()) return call.make();
  const int fd = call.get<int>(0);
  const Guard guard(DescriptorTable::accept_lock(listener));
  const long locked = listener.is_exclusive() ? -ENOLCK : set_file_lock(fd, F_WRLCK);
  if (locked == -EAGAIN || locked == -EACCES) return -kTryLater;
  const long result = events_of(fd, POLLIN) != 0 ? call.make() : -kTryLater;
  if (locked == 0) set_file_lock(fd, F_UNLCK);
  return result;
}

void register_client(Descriptor& listener, int fd, int flags) {
  DescriptorTable::add(fd, listener.kind, flags & SOCK_NONBLOCK);
  const DescriptorRef client = DescriptorTable::find(fd);
  if (!client) return;
  if (listener.passes_on_default_options()) client->note_default_options();
  client->deferred.listener.store(listener.deferred.listener, std::memory_order_relaxed);
}

long sys_accept(Task& self, const Call& call) {
  const int flags = call.number == SYS_accept4 ? call.get<int>(3) : 0;
  Operation operation(self, call.get<int>(0), Direction::kIn);
  if (!is_socket(operation.kind()) || (flags & ~(SOCK_NONBLOCK | SOCK_CLOEXEC)))
    return operation.in_kernel(call, Blocks::kRarely);
  Descriptor& listener = *operation.descriptor;
  if (!listener.is_listener) listener.is_listener = socket_option<int>(call.get<int>(0), SO_ACCEPTCONN) != 0;
  long result = listener.is_listener ? wait_for_client(self, operation) : 0;
  if (result == 0 || result == -kCannotWait) result = operation.in_kernel(call, Blocks::kRarely);
  if (!self.loop->has_slot()) listener.races_won = 0;
  if (result >= 0) {
    listener.deferred.listener.store(call.get<int>(0) + 1, std::memory_order_relaxed);
    register_client(listener, result, flags);
  }
  if (result != -EAGAIN) listener.channel.pass_on(self.loop);
  return result;
}

long sys_connect(Task& self, const Call& call) {
  Operation operation(self, call.get<int>(0), Direction::kOut);
  const Kind kind = operation.kind();
  if (!is_stream(kind) || (!operation.descriptor->is_exclusive() && self.can_block_alone()) ||
      operation.descriptor->is_nonblocking()) {
    return operation.in_kernel(call, Blocks::kRarely);
  }
  const long begun = begin_connecting(call);
  if (begun == -EAGAIN) return operation.in_kernel(call, Blocks::kProbably);  // A full Unix backlog.
  if (begun != -EINPROGRESS && begun != -EALREADY) return begun;
  const long outcome = operation.wait_until_ready(WaitReason::kConnect);
  if (outcome == -EAGAIN) return begun;
  if (outcome != 0 && outcome != -kCannotWait) return outcome;
  // TCP_INFO begins with the state.
  const auto state_of = [](int fd) { return socket_option<uint8_t>(fd, TCP_INFO, IPPROTO_TCP); };
  if (operation.has_waited() && operation.use(state_of) == TCP_CLOSE)
    return operation.use(end_failed_attempt);
  // The second call returns the verdict, and leaves the socket as a blocking connect would have.
  return operation.in_kernel(call, Blocks::kRarely);
}

}  // namespace coshim::io
