#include "shim/queue/announcer.h"

#include <fcntl.h>

#include <algorithm>

#include "shim/queue/dry_run.h"

namespace coshim::queue {
namespace {

// Natively the program would be reading from a client that is still sending. So it would not find itself
// idle, and would finish with that client before it obeyed a request to stop.
constexpr Nanoseconds kLongestPause = 2 * kSecond;
constexpr Nanoseconds kLongestDelayOfStop = 10 * kSecond;
constexpr Nanoseconds kCheckInterval = 100 * kMillisecond;
constexpr SignalSet kStopSignals = bit_of(SIGTERM) | bit_of(SIGINT) | bit_of(SIGQUIT) | bit_of(SIGHUP);

bool is_client_sending(const Wait& wait) {
  return std::ranges::any_of(listeners(), [&](Listener& each) {
    if (!each.helper_has_clients || !(wait.asks(each.fd) & POLLIN)) return false;
    const kernel::SignalBlock block;
    return HelperLink(each).ask({.kind = Message::kIsSending, .time = kLongestPause});
  });
}

bool is_pending(SignalSet signals) {
  SignalSet pending = 0;
  if (signals != 0) raw::call(SYS_rt_sigpending, &pending, sizeof pending);
  return pending & signals;
}

// A held client that is ready came before any that the kernel has, on whichever listener.
Listener* find_earlier_client(const Wait& wait) {
  for (Listener& each : listeners()) {
    if (listeners().size() == 1 || !each.helper_has_clients || !(wait.asks(each.fd) & POLLIN) ||
        !wait.is_level(each.fd))
      continue;
    const kernel::SignalBlock block;
    if (HelperLink(each).ask({Message::kLook}) && each.helper_has_work &&
        kernel::poll(each.fd, POLLIN) == POLLIN)
      return &each;
  }
  return nullptr;
}

}  // namespace

// Returns whether a signal has ended the wait instead.
bool Announcer::announce(Listener& listener, Wait& wait, NextAccept next) {
  Arrival arrival;
  if (listener_ || !next_client(listener, next, true, arrival)) arrival.fd = -EAGAIN;
  if (dry_run::is_child()) return true;
  if (arrival.fd >= 0) {
    arrival_ = arrival;
    flags_ = listener.flags;
    may_have_lower_number_ = false;
    listener_ = &listener;
  }
  // Any other error is left for the program's own accept to meet.
  wait.report(listener.fd, POLLIN, arrival.fd != -EAGAIN && arrival.fd != -EINTR);
  return arrival.fd == -EINTR;
}

// Another thread would take the signal instead.
void Announcer::hold_stop() {
  SignalSet handled = 0;
  SignalSet before = 0;
  for_each_signal(status.mode == Mode::kQueue ? kStopSignals : 0, [&](int signal) {
    Action action;
    if (kernel_action(signal, nullptr, &action) == 0 && action.has_handler()) handled |= bit_of(signal);
  });
  if (handled != 0) raw::call(SYS_rt_sigprocmask, SIG_BLOCK, &handled, &before, sizeof before);
  held_signals_ = handled & ~before;
}

void Announcer::release_stop() {
  if (held_signals_ == 0) return;
  const SignalSet held = std::exchange(held_signals_, 0);
  raw::call(SYS_rt_sigprocmask, SIG_UNBLOCK, &held, nullptr, sizeof held);
}

long Announcer::wait_for_clients(Wait& wait, NextAccept next) {
  if (!listener_) release_stop();
  const auto is_any_held = [] { return std::ranges::any_of(listeners(), &Listener::helper_has_clients); };
  if (listener_ || wait.timeout() == 0 || !is_any_held()) {
    const long result = wait_once(wait, next, wait.timeout());
    if (result != 0 || listener_ || wait.timeout() == 0 || !is_any_held()) return result;
  }
  Deadline stop;
  for (hold_stop();;) {
    const bool is_late = wait.remaining() == 0;
    const bool must_stop = is_pending(held_signals_);
    if (must_stop && !stop.is_set()) stop = Deadline::after(kLongestDelayOfStop);
    if ((is_late || must_stop) && (stop.remaining() == 0 || !is_client_sending(wait))) {
      const long result = must_stop ? -EINTR : wait_once(wait, next, 0);
      return release_stop(), result;
    }
    const Nanoseconds span = is_late              ? kCheckInterval
                             : held_signals_ != 0 ? std::min(kCheckInterval, wait.remaining())
                                                  : wait.remaining();
    const long result = wait_once(wait, next, span);
    if (dry_run::is_child()) return result;
    if (result == 0) continue;
    if (!listener_ || !is_pending(held_signals_)) release_stop();
    return result;
  }
}

long Announcer::wait_once(Wait& wait, NextAccept next, Nanoseconds timeout) {
  if (const Listener* listener = listener_) {
    const bool is_asked = wait.asks(listener->fd) & POLLIN;
    if (wait.make(is_asked ? 0 : timeout) >= 0 && is_asked) wait.report(listener->fd, POLLIN, true);
    if (wait.count() != 0 || !is_asked) return wait.count();
  }
  for (Nanoseconds left = timeout;; left = std::min(timeout, wait.remaining())) {
    if (wait.make(left) <= 0 || listener_) return wait.count();
    Listener* const earlier = find_earlier_client(wait);
    bool is_interrupted = earlier && announce(*earlier, wait, next);
    for (size_t i = 0, first = next_to_serve_++; i < listeners().size() && !dry_run::is_child(); ++i) {
      Listener& each = listeners()[(first + i) % listeners().size()];
      if (&each != earlier && each.holds() && (wait.asks(each.fd) & POLLIN) && wait.reports_input(each.fd))
        is_interrupted |= announce(each, wait, next);
    }
    // Only now may there be room for its event.
    if (const Listener* listener = listener_) wait.report(listener->fd, POLLIN, true);
    if (wait.count() != 0) return wait.count();
    if (is_interrupted) return -EINTR;
    if (left == 0 || std::ranges::any_of(listeners(), &Listener::helper_has_clients)) return 0;
  }
}

bool Announcer::take(int listener, int flags, Arrival& arrival) {
  Listener* from = listener_;
  if (!from || (from->fd != listener && kernel::inode_of(from->fd) != kernel::inode_of(listener)))
    return false;
  arrival = arrival_;
  int old_flags = flags_;
  if (!listener_.compare_exchange_strong(from, nullptr)) return false;
  const long lowest = may_have_lower_number_ ? kernel::call(SYS_fcntl, arrival.fd, F_DUPFD_CLOEXEC, 0) : -1;
  if (lowest >= 0) {
    kernel::call(SYS_close, std::max<int>(arrival.fd, lowest));
    if (lowest < arrival.fd) old_flags |= SOCK_CLOEXEC;
    arrival.fd = std::min<int>(arrival.fd, lowest);
  }
  set_accept_flags(arrival.fd, old_flags, flags);
  release_stop();
  return true;
}

void Announcer::withdraw() {
  if (Listener* listener = listener_.exchange(nullptr)) put_back(*listener, arrival_);
  release_stop();
}

void Announcer::before_close(int fd) {
  if (const Listener* listener = listener_; listener && (fd == arrival_.fd || fd == listener->fd)) withdraw();
  may_have_lower_number_ = true;
}

void Announcer::forget() {
  if (listener_.exchange(nullptr)) raw::call(SYS_close, arrival_.fd);
}

}  // namespace coshim::queue
