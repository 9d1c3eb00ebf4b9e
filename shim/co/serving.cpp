// How a coroutine's calls reach the handlers. The thread has no spare to hand its loop to, so a call that
// the handlers would leave to block in the kernel waits here until it will not.
#include <sys/ioctl.h>

#include <algorithm>

#include "shim/co/accepting.h"
#include "shim/co/home.h"
#include "shim/co/records.h"
#include "shim/io/dispatch.h"

using namespace coshim;
using namespace coshim::co;
using io::DescriptorRef;
using io::DescriptorTable;
using io::Kind;

namespace {

enum class Use { kNone, kRead, kReceive, kAccept, kWrite, kSend, kConnect, kPoll };

Use use_of(const Call& call) {
  switch (call.number) {
    case SYS_read:
    case SYS_readv:
      return Use::kRead;
    case SYS_recvfrom:
    case SYS_recvmsg:
      return Use::kReceive;
    case SYS_accept4:
      return Use::kAccept;
    case SYS_write:
    case SYS_writev:
      return Use::kWrite;
    case SYS_sendto:
    case SYS_sendmsg:
      return Use::kSend;
    case SYS_connect:
      return Use::kConnect;
    case SYS_ppoll:
      return call.arguments[1] != 0 ? Use::kPoll : Use::kNone;
    case SYS_pselect6:
      return call.arguments[0] != 0 ? Use::kPoll : Use::kNone;
    default:
      return Use::kNone;
  }
}

bool is_input(Use use) { return use < Use::kWrite; }

int receive_flags(const Call& call) {
  return use_of(call) == Use::kReceive ? call.get<int>(call.number == SYS_recvmsg ? 2 : 3) : 0;
}

size_t bytes_asked_by(const Call& call) {
  if (call.number == SYS_read || call.number == SYS_recvfrom) return call.get<size_t>(2);
  const bool is_message = call.number == SYS_recvmsg;
  const auto* message = call.get<const msghdr*>(1);
  const std::span parts(is_message ? message->msg_iov : call.get<const iovec*>(1),
                        is_message ? message->msg_iovlen : call.get<size_t>(2));
  size_t total = 0;
  for (const iovec& part : parts) total += part.iov_len;
  return total;
}

// For a read that waits for MSG_WAITALL or SO_RCVLOWAT.
bool has_enough_for(const Call& call) {
  // More than this may never fit the socket's buffer at once.
  constexpr size_t kSurelyFits = size_t{32} << 10;
  const int fd = call.get<int>(0);
  if (readiness_of(fd, POLLRDHUP) != 0) return true;
  int held = 0;
  int mark = 1;
  socklen_t size = sizeof mark;
  raw::call(SYS_ioctl, fd, FIONREAD, &held);
  raw::call(SYS_getsockopt, fd, SOL_SOCKET, SO_RCVLOWAT, &mark, &size);
  const size_t enough = receive_flags(call) & MSG_WAITALL ? kSurelyFits : std::min<size_t>(mark, kSurelyFits);
  return static_cast<size_t>(held) >= std::min(bytes_asked_by(call), enough);
}

// Waits between the attempts at a call for which no edge may come.
class Retries {
 public:
  // Returns 0 for another attempt, or what the call should.
  [[gnu::noinline]] long wait(Routine& self, const Call& call) {
    const int fd = call.get<int>(0);
    const bool in = is_input(use_of(call));
    const DescriptorRef descriptor = DescriptorTable::find(fd);
    if (!descriptor) return -EBADF;
    if (!deadline_.is_set()) {
      deadline_ = Deadline::after(descriptor->timeout(in ? io::Direction::kIn : io::Direction::kOut));
    }
    if (deadline_.remaining() == 0) return -EAGAIN;
    pollfd question = {fd, static_cast<short>(in ? POLLIN : POLLOUT), 0};
    const bool looks_ready = readiness_of(fd, question.events) != 0;
    if (looks_ready) pause_ = std::min(2 * pause_, 16 * kMillisecond);
    timespec span = to_timespec(std::min(deadline_.remaining(), looks_ready ? pause_ : kNever));
    const long result = io::dispatch(self, Call::of(SYS_ppoll, &question, !looks_ready, &span));
    if (result < 0) return result;
    return DescriptorTable::find(fd).operator->() == &*descriptor ? 0 : -EBADF;
  }

 private:
  Deadline deadline_;
  Nanoseconds pause_ = 25 * kMicrosecond;
};

// A handler must finish before other coroutines run: it may have interrupted malloc. It shows in the mask.
bool may_be_in_signal_handler(const Home& home) { return (signal_mask() & ~home.usual_signal_mask) != 0; }

// In libco every such poll yields, so its caller counts on the loop even if the program resumed it.
bool is_poll_with_timeout(const Call& call) {
  if (call.number != SYS_ppoll) return false;
  const auto* timeout = call.get<const timespec*>(2);
  return !timeout || timeout->tv_sec != 0 || timeout->tv_nsec != 0;
}

long serve_patiently(Routine& self, const Call& call, Use use) {
  for (Retries retries;; self.is_recalled = false) {
    if (self.is_abandoned) return -ECANCELED;
    if (use != Use::kNone) confirm_all(call, receive_flags(call) & MSG_WAITALL);
    self.calls_left = Task::kCallsPerTurn;
    long result = io::dispatch(self, call);
    if (result == -kTryLater && (result = retries.wait(self, call)) == 0) continue;
    if (result == -EAGAIN && use != Use::kNone && !confirm_all(call, true)) continue;
    if (!is_restart(result)) return result;
    if (self.is_prodded) return -EINTR;
  }
}

}  // namespace

long stCoRoutine_t::serve(const Call& request) {
  if (request.number == SYS_close) return serve_and_record(request);
  long outcome = begin_waiting();
  if (outcome == 0) {
    Home& home = *Homes::peek();
    if (home.calls_left > 0) [[likely]] {
      --home.calls_left;
    } else if (is_on_loop || is_poll_with_timeout(request)) {  // Otherwise the loop may never run.
      home.calls_left = kCallsPerTurn;
      if (!may_be_in_signal_handler(home)) yield();
    }
    const Use use = use_of(request);
    if (use != Use::kNone) {
      call = &request;
      home.note_call(*this);
    }
    outcome = serve_patiently(*this, request, use);
    call = nullptr;
    if (use == Use::kAccept && outcome >= 0) confirm(outcome);
  }
  end_waiting();
  return outcome;
}

long stCoRoutine_t::kernel_call(const Call& request, Blocks blocks) {
  const Use use = use_of(request);
  const int fd = request.get<int>(0);
  const DescriptorRef descriptor =
      use == Use::kNone || use == Use::kPoll ? DescriptorRef() : DescriptorTable::find(fd);
  if (!descriptor) return request.make();
  if (use == Use::kAccept) return accept_in_turn(request, *descriptor);
  if (descriptor->is_exclusive() && !descriptor->confirm()) return -kRestartAlways;
  const Kind kind = descriptor->kind;
  if (blocks == Blocks::kProbably && is_socket(kind) && !descriptor->is_nonblocking()) {
    return is_input(use) && has_enough_for(request) ? request.make() : -kTryLater;
  }
  // Older kernels have no RWF_NOWAIT for these.
  const bool is_pollable = (use == Use::kRead && (kind == Kind::kPipe || kind == Kind::kEventFile)) ||
                           (use == Use::kWrite && kind == Kind::kPipe);
  if (is_pollable && request.get<long>(2) > 0 && readiness_of(fd, is_input(use) ? POLLIN : POLLOUT) == 0 &&
      !descriptor->is_nonblocking()) {
    return -kTryLater;
  }
  return request.make();
}

bool stCoRoutine_t::is_signalled(WaitReason reason) {
  if (is_prodded || is_recalled) return true;
  interrupted = false;
  if (!call || confirm_all(*call, true) || reason == WaitReason::kPoll) return false;
  // The wait goes on with the file that the number really names, unless that would not have begun it.
  const DescriptorRef descriptor = DescriptorTable::find(call->get<int>(0));
  const auto direction = is_input(use_of(*call)) ? io::Direction::kIn : io::Direction::kOut;
  return descriptor && (descriptor->is_nonblocking() || descriptor->timeout(direction) != kNever);
}
