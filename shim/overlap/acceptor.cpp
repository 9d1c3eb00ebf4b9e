// accept has no MSG_DONTWAIT, and O_NONBLOCK would change the listener for pre-forked siblings too. One of
// them can take the client between our poll and our accept, so a timer's signal ends an accept that blocks.
// The timer runs on from one accept to the next, and stops when it finds the process doing something else.
#include "shim/overlap/acceptor.h"

#include <poll.h>

#include "core/environment.h"
#include "shim/arch/arch.h"
#include "shim/io/readiness.h"

namespace coshim::overlap {
namespace {

// glibc keeps it from programs, and uses it only once there are threads.
constexpr int kTimerSignal = kKickSignal;

// A timer that is due before the next tick costs more to set, so only servers that lose races get one.
constexpr Nanoseconds kShortPatience = 200 * kMicrosecond;

int timer = -1;
std::atomic<bool> is_timer_running = false;
std::atomic<bool> is_accepting = false;

void set_timer(Nanoseconds period) {
  is_timer_running = period != 0;
  const itimerspec times = {to_timespec(period), to_timespec(period)};
  raw::call(SYS_timer_settime, timer, 0, &times, nullptr);
}

void on_timer(int, siginfo_t*, void*) {
  if (!is_accepting) set_timer(0);
}

}  // namespace

long Acceptor::open() {
  descriptor_ = io::DescriptorTable::learn(listener);
  if (!descriptor_) return -ENOMEM;
  if (const long error = descriptor_->watch(environment().poller(), Channel::kReadable)) return error;
  sigevent event{};
  event.sigev_notify = SIGEV_SIGNAL;
  event.sigev_signo = kTimerSignal;
  if (const long error = raw::call(SYS_timer_create, CLOCK_MONOTONIC, &event, &timer)) return error;
  const Action action = {on_timer, Action::kHasRestorer, coshim_signal_restorer, 0};
  return kernel_action(kTimerSignal, &action, &displaced_);
}

void Acceptor::close() {
  if (timer < 0) return;
  raw::call(SYS_timer_delete, timer);
  const Action ignore = {reinterpret_cast<Action::Handler>(1)};  // Discards a pending one.
  kernel_action(kTimerSignal, &ignore, nullptr);
  kernel_action(kTimerSignal, &displaced_, nullptr);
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
  may_have_client_ = io::events_of(listener, POLLIN) != 0;
  was_empty_ = !may_have_client_;
  return may_have_client_;
}

void Acceptor::stop_timer() {
  if (is_timer_running.load(std::memory_order_relaxed)) set_timer(0);
}

long Acceptor::take_client(int flags) {
  peer_size = sizeof peer;
  is_accepting = true;
  if (!is_timer_running) set_timer(patience_);
  const long result = raw::call(SYS_accept4, listener, &peer, &peer_size, flags);
  is_accepting = false;
  if (result == -EINTR) patience_ = kShortPatience;
  if (patience_ == kShortPatience) stop_timer();
  return result;
}

}  // namespace coshim::overlap
