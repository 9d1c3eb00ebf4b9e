// How the mode ends when a handler leaves the loop, exits or crashes.
//
// Natively that handler is the last. So those that came before it finish first, and so do younger ones that
// have had an effect, as if they had come before. The rest are reset, as they would have been in the
// listener's queue, unless another process could have served them from there.
#include <algorithm>
#include <cstring>

#include "core/memory.h"
#include "shim/io/pointers.h"
#include "shim/overlap/descriptors.h"
#include "shim/overlap/server.h"
#include "shim/overlap/signals.h"
#include "shim/overlap/streams.h"

namespace coshim::overlap {
namespace {

// Linux would not have accepted a younger client at all, so one that does nothing must not delay the end
// for ever.
constexpr Nanoseconds kLongestSilence = 10 * kSecond;
// A program that has a signal interrupt its calls wants to stop at once, unless it is only being replaced.
constexpr Nanoseconds kLongestSilenceAfterSignal = 2 * kSecond;
constexpr Nanoseconds kCheckInterval = 20 * kMillisecond;

// A reset keeps half an answer from passing for all of it.
void reset_on_close(const Connection& connection) {
  const linger reset = {1, 0};
  if (descriptors::may_wait_for(connection, connection.accepted))
    raw::call(SYS_setsockopt, connection.accepted, SOL_SOCKET, SO_LINGER, &reset, sizeof reset);
}

}  // namespace

void Server::reset_younger_on_close() {
  for (const Connection* each = connections.front(); each && (each = each->live_link.next);)
    reset_on_close(*each);
}

bool Server::must_wait_for_others(Nanoseconds since) {
  if (connections.front() != running) return true;
  const Nanoseconds longest =
      was_interrupted && !shares_listener ? kLongestSilenceAfterSignal : kLongestSilence;
  bool must_wait = false;
  for (Connection* other = running->live_link.next; other; other = other->live_link.next) {
    if (!other->has_effect && (!shares_listener || other->id == 0)) continue;
    const WaitReason reason = other->wait_reason();
    const bool awaits_input = reason == WaitReason::kRead || reason == WaitReason::kPoll;
    const bool awaits_client = other->is_waiting() && (awaits_input || reason == WaitReason::kWrite);
    const bool is_silent = awaits_client && now() - std::max(since, other->last_ran()) > longest;
    other->has_effect &= !is_silent;
    must_wait |= !is_silent;
  }
  return must_wait;
}

void Server::drain() {
  Connection& self = *running;
  const SignalSet mask = signals::exchange_mask(signals::shared_mask);
  if (self.context.shared_stack()) state_.give_whole_stack();
  if (exiting_ && connections.front() != &self && (self.id == 0 || exiting_->id < self.id)) give_way();
  if (Connection* younger = std::exchange(exiting_, &self)) younger->wake(Wake::kEvent, &loop);
  for (const Nanoseconds since = now(); must_wait_for_others(since);) {
    self.interrupted = false;
    self.arm();
    self.park(WaitReason::kCondition, 0,
              connections.front() == &self ? Deadline::after(kCheckInterval) : Deadline{});
    if (exiting_ != &self) give_way();
  }
  if (self.id != 0) ++status.coroutines_finished;
  reset_all_but(self);
  stop();
  signals::exchange_mask(mask);
}

// Its frames are put back for the core file, if there is memory to keep them in.
void Server::drain_after_crash(char* frames) {
  has_crashed_ = true;
  char* const end = state_.stack_end();
  char* begin = end;
  while (begin > frames && is_on_main_stack(begin - 1) && io::is_readable(begin - 1, 1))
    begin -= reinterpret_cast<uintptr_t>(begin - 1) % page_size() + 1;
  void* copy = map_pages(end - begin);
  if (copy) std::memcpy(copy, begin, end - begin);
  FILE* stream = streams::unlink_from_stack();
  running->context.discard();
  drain();
  if (!copy) return;
  std::memcpy(begin, copy, end - begin);
  if (stream) streams::link_again(*stream);
}

// An exit would have flushed its streams, whose buffers may be about to vanish with its stack.
// It would have closed its descriptors too, and the process may yet live for long.
void Server::give_way() {
  Connection& self = *running;
  const bool has_crashed = !self.context.shared_stack();
  if (!self.has_effect || has_crashed) {
    reset_on_close(self);
  } else {
    signals::leave_runtime();
    streams::flush_own(self);
    signals::enter_runtime();
  }
  streams::detach([&](const Connection* owner, FILE&) { return owner == &self; });
  while (const Descriptor* entry = self.descriptors.front()) {
    const int fd = entry->fd;
    io::DescriptorTable::before_close(fd, environment.poller());
    raw::call(SYS_close, fd);
    descriptors::note_closed(self, fd);
  }
  end_client(self);
  step_aside(self, false);
  __builtin_unreachable();
}

void Server::end() {
  if (!signals::is_in_handler()) return drain();
  reset_all_but(*connections.front());
  stop();
}

void Server::reset_all_but(const Connection& spared) {
  // A buffer of the program's may lie in the stack or scratch, which only the running one has in place.
  streams::detach([&](const Connection* owner, FILE& stream) {
    return owner != &spared || (owner != running && streams::has_programs_buffer(stream));
  });
  for (const Connection* each = connections.front(); each; each = each->live_link.next) {
    if (each == &spared) continue;
    reset_on_close(*each);
    descriptors::close_all(*each);
  }
}

}  // namespace coshim::overlap
