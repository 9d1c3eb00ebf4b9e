#include "shim/queue/announcer.h"

#include <fcntl.h>

#include <algorithm>

#include "shim/queue/dry_run.h"
#include "shim/status/host.h"

namespace coshim::queue {
namespace {

constexpr Nanoseconds kCheckInterval = 100 * kMillisecond;

bool is_client_sending(const Wait& wait) {
  return std::ranges::any_of(listeners(), [&](Listener& each) {
    if (!each.helper_has_clients || !(wait.asks(each.fd) & POLLIN)) return false;
    const kernel::SignalBlock block;
    return HelperLink(each).ask({.kind = Message::kIsSending, .time = kNever});
  });
}

// A master or a service manager keeps the listener, so a worker that finds itself idle loses nobody.
bool may_be_last_worker() {
  const pid_t first = status.listening_process;
  return first != 0 && (first == raw::call(SYS_getpid) || raw::call(SYS_kill, first, 0) == -ESRCH);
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

void Announcer::keep(Listener& listener, const Arrival& arrival) {
  arrival_ = arrival;
  flags_ = listener.flags;
  may_have_lower_number_ = false;
  listener_ = &listener;
}

bool Announcer::keep_upload(Listener& listener) {
  if (Arrival arrival; listener.helper_has_clients && take_upload(listener, arrival)) keep(listener, arrival);
  return has_client();
}

// Returns whether a signal has ended the wait instead.
bool Announcer::announce(Listener& listener, Wait& wait, NextAccept next) {
  Arrival arrival;
  if (listener_ || !next_client(listener, next, true, arrival)) arrival.fd = -EAGAIN;
  if (dry_run::is_child()) return true;
  if (arrival.fd >= 0) keep(listener, arrival);
  // Any other error is left for the program's own accept to meet.
  wait.report(listener.fd, POLLIN, arrival.fd != -EAGAIN && arrival.fd != -EINTR);
  return arrival.fd == -EINTR;
}

// Another thread would take the signal instead.
void Announcer::hold_stop() {
  if (held_signals_ != 0) return;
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
  is_stop_due_ = false;
  if (held_signals_ == 0) return;
  const SignalSet held = std::exchange(held_signals_, 0);
  raw::call(SYS_rt_sigprocmask, SIG_UNBLOCK, &held, nullptr, sizeof held);
}

bool Announcer::await_client(Listener& listener) {
  while (listener.helper_has_clients && !listener.helper_has_work && !listener_ &&
         status.mode == Mode::kQueue && kernel::poll(listener.fd, POLLIN) == 0 &&
         kernel::is_blocking(listener.fd) && kernel::timeout_of(listener.fd, SO_RCVTIMEO) == kNever) {
    hold_stop();
    std::optional<Interruption> effect;
    if (held_signals_ != 0) {
      const kernel::SignalBlock block;
      if (block.wait(listener.fd, held_signals_)) effect = block.pending(held_signals_);
    }
    if (is_pending(held_signals_) && keep_upload(listener)) return true;
    release_stop();
    if (!effect || effect == Interruption::kFails) return !effect;
  }
  return true;
}

// For a wait during which a signal to stop has come.
long Announcer::answer_stop(Wait& wait) {
  for (Listener& each : listeners()) {
    if (!(wait.asks(each.fd) & POLLIN)) continue;
    wait.report(each.fd, POLLIN, false);
    if (!listener_) keep_upload(each);
  }
  const Listener* listener = listener_;
  if (wait.count() == 0) return listener ? wait.answer_only(listener->fd) : -EINTR;
  if (listener) wait.report(listener->fd, POLLIN, true);
  return wait.count();
}

long Announcer::wait_for_clients(Wait& wait, NextAccept next) {
  if (!listener_) release_stop();
  const auto is_any_held = [] { return std::ranges::any_of(listeners(), &Listener::helper_has_clients); };
  if (listener_ || wait.timeout() == 0 || !is_any_held()) {
    const long result = wait_once(wait, next, wait.timeout());
    if (result != 0 || listener_ || wait.timeout() == 0 || !is_any_held()) return result;
  }
  for (;;) {
    hold_stop();
    const bool is_late = wait.remaining() == 0;
    const bool is_over = is_late && !(may_be_last_worker() && is_client_sending(wait));
    const Nanoseconds span = is_over              ? 0
                             : is_late            ? kCheckInterval
                             : held_signals_ != 0 ? std::min(kCheckInterval, wait.remaining())
                                                  : wait.remaining();
    const long result = wait_once(wait, next, span);
    if (dry_run::is_child()) return result;
    if (result == 0 && !is_over) continue;
    if (!listener_) release_stop();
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
    if (wait.make(left) < 0 || listener_) return wait.count();
    if (is_pending(held_signals_)) return answer_stop(wait);
    if (wait.count() == 0) return 0;
    release_stop();  // accept may block, if another worker takes the client.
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
  is_stop_due_ = held_signals_ != 0;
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
