// How a coroutine's calls reach the handlers. The thread has no spare to hand its loop to, so a call that
// the handlers would leave to block in the kernel waits here until it will not.
#include <algorithm>

#include "shim/co/home.h"
#include "shim/co/records.h"
#include "shim/io/accept.h"
#include "shim/io/buffers.h"
#include "shim/io/dispatch.h"
#include "shim/io/readiness.h"
#include "shim/syscalls/families.h"

using namespace coshim;
using namespace coshim::co;
using io::DescriptorRef;
using io::DescriptorTable;
using io::Kind;

namespace {

enum class Use { kNone, kInput, kAccept, kOutput, kPoll };

Use use_of(const Call& call) {
  if (reads(call)) return Use::kInput;
  if (writes(call) || call.number == SYS_connect) return Use::kOutput;
  if (call.number == SYS_accept4) return Use::kAccept;
  const bool has_descriptors = call.arguments[call.number == SYS_ppoll ? 1 : 0] != 0;
  return is_one_of(call, SYS_ppoll, SYS_pselect6) && has_descriptors ? Use::kPoll : Use::kNone;
}

bool is_input(Use use) { return use < Use::kOutput; }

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
    const bool looks_ready = io::events_of(fd, question.events) != 0;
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

long serve_with_retries(Routine& self, const Call& call, Use use) {
  for (Retries retries;; self.is_restarting = false) {
    if (self.is_abandoned) return -ECANCELED;
    if (use != Use::kNone) confirm_all(call, io::flags_of(call) & MSG_WAITALL);
    self.turn.renew();
    long result = io::dispatch(self, call);
    if (result == -kTryLater && (result = retries.wait(self, call)) == 0) continue;
    if (result == -EAGAIN && use != Use::kNone && !confirm_all(call, true)) continue;
    if (!is_restart(result)) return result;
    if (self.was_resumed_early) return -EINTR;
  }
}

}  // namespace

long stCoRoutine_t::serve(const Call& request) {
  if (request.number == SYS_close) return serve_and_record(request);
  long outcome = begin_waiting();
  if (outcome == 0) {
    Home& home = *Homes::peek();
    if (!home.turn.is_spent()) [[likely]] {
      home.turn.count_call();
    } else if (is_on_loop || is_poll_with_timeout(request)) {  // Otherwise the loop may never run.
      home.turn.renew();
      if (!may_be_in_signal_handler(home)) yield();
    }
    const Use use = use_of(request);
    if (use != Use::kNone) {
      call = &request;
      home.note_call(*this);
    }
    outcome = serve_with_retries(*this, request, use);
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
  if (use == Use::kAccept) return io::accept_under_lock(request, *descriptor);
  if (descriptor->is_exclusive() && !descriptor->confirm()) return -kRestartAlways;
  const Kind kind = descriptor->kind;
  if (blocks == Blocks::kProbably && is_socket(kind) && !descriptor->is_nonblocking()) {
    return is_input(use) && io::has_enough_for(request) ? request.make() : -kTryLater;
  }
  // Older kernels have no RWF_NOWAIT for these.
  const bool is_pollable =
      (is_one_of(request, SYS_read, SYS_readv) && (kind == Kind::kPipe || kind == Kind::kEventFile)) ||
      (is_one_of(request, SYS_write, SYS_writev) && kind == Kind::kPipe);
  if (is_pollable && request.get<long>(2) > 0 && io::events_of(fd, is_input(use) ? POLLIN : POLLOUT) == 0 &&
      !descriptor->is_nonblocking()) {
    return -kTryLater;
  }
  return request.make();
}

bool stCoRoutine_t::is_signalled(WaitReason reason) {
  if (was_resumed_early || is_restarting) return true;
  interrupted = false;
  if (!call || confirm_all(*call, true) || reason == WaitReason::kPoll) return false;
  // The wait goes on with the file that the number really names, unless that would not have begun it.
  const DescriptorRef descriptor = DescriptorTable::find(call->get<int>(0));
  const auto direction = is_input(use_of(*call)) ? io::Direction::kIn : io::Direction::kOut;
  return descriptor && (descriptor->is_nonblocking() || descriptor->timeout(direction) != kNever);
}
