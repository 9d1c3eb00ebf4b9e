// accept has no MSG_DONTWAIT, and O_NONBLOCK would change the listener for pre-forked siblings too. One of
// them can take the client between our poll and our accept, so a timer's signal ends an accept that blocks.
#include "shim/overlap/acceptor.h"

#include <poll.h>

#include "asm/x86_64/kernel_thread.h"
#include "core/environment.h"

namespace coshim::overlap {
namespace {

// glibc keeps it from programs, and uses it only once there are threads.
constexpr int kTimerSignal = threads::kNudgeSignal;

// A timer that is due before the next tick costs more to set, so only servers that lose races get one.
constexpr Nanoseconds kShortPatience = 200 * kMicrosecond;

}  // namespace

long Acceptor::open() {
  descriptor_ = io::DescriptorTable::learn(listener);
  if (!descriptor_) return -ENOMEM;
  if (const long error = descriptor_->watch(environment().poller(), Channel::kReadable)) return error;
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = kTimerSignal;
  if (const long error = raw::call(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer_)) return error;
  const threads::Action action = {[](int, siginfo_t*, void*) {}, threads::Action::kHasRestorer,
                                  coshim_signal_restorer, 0};
  return raw::call(SYS_rt_sigaction, kTimerSignal, &action, &displaced_, sizeof action.mask);
}

void Acceptor::close() {
  if (timer_ < 0) return;
  raw::call(SYS_timer_delete, timer_);
  raw::call(SYS_rt_sigaction, kTimerSignal, &displaced_, nullptr, sizeof displaced_.mask);
}

void Acceptor::watch() {
  if (std::exchange(is_watching_, true)) return;
  arm();
  descriptor_->channel.join(*this, waiter_, Channel::kReadable,
                            may_have_client_ ? descriptor_->channel.edges() - 1 : seen_);
}

void Acceptor::note_picked() {
  is_watching_ = false;
  may_have_client_ = true;
}

bool Acceptor::has_client() {
  const bool has_new_edge =
      std::exchange(seen_, descriptor_->channel.edges()) != descriptor_->channel.edges();
  // A listener that has never lost a race is believed without a poll. The timer covers the first loss.
  if (has_new_edge && was_empty_ && patience_ != kShortPatience) {
    was_empty_ = false;
    return true;
  }
  pollfd question = {listener, POLLIN, 0};
  timespec at_once{};
  may_have_client_ = raw::call(SYS_ppoll, &question, 1, &at_once, nullptr, 0) != 0;
  was_empty_ = !may_have_client_;
  return may_have_client_;
}

void Acceptor::set_timer(Nanoseconds period) const {
  const itimerspec times = {to_timespec(period), to_timespec(period)};
  raw::call(SYS_timer_settime, timer_, 0, &times, nullptr);
}

long Acceptor::take_client() {
  peer_size = sizeof peer;
  set_timer(patience_);
  const long result = raw::call(SYS_accept4, listener, &peer, &peer_size, flags);
  set_timer(0);
  if (result == -EINTR) patience_ = kShortPatience;
  return result;
}

void Acceptor::introduce(int client) {
  io::DescriptorTable::add(client, descriptor_->kind, flags & SOCK_NONBLOCK);
  const io::DescriptorRef descriptor = io::DescriptorTable::find(client);
  if (descriptor && descriptor_->passes_on_default_options()) descriptor->note_default_options();
}

}  // namespace coshim::overlap
