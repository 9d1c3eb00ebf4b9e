#include "shim/queue/announcer.h"

#include <fcntl.h>

#include <algorithm>

#include "shim/queue/dry_run.h"
#include "shim/queue/stop_signals.h"

namespace coshim::queue {
namespace {

constexpr Nanoseconds kCheckInterval = 100 * kMillisecond;
// An alarm for an idle server is one that the program cancels once it has a client, which takes a moment.
constexpr Nanoseconds kLeadOnAlarm = 250 * kMillisecond;

bool is_any_held() { return std::ranges::any_of(listeners(), &Listener::helper_has_clients); }

// Natively the program would not find itself idle. Where the listener is shared, it may: it loses nobody if
// it leaves, and a sibling could be the busy one.
bool is_client_sending(const Wait& wait) {
  return std::ranges::any_of(listeners(), [&](Listener& each) {
    return each.helper_has_clients && !each.is_shared && (wait.asks(each.fd) & POLLIN) &&
           HelperLink(each).ask({Message::kIsSending});
  });
}

// Until the wait would end or one of these blocked signals is pending. False if that cannot be done. A busy
// server's next client comes before a signalfd is worth its cost.
bool watch(const Wait& wait, SignalSet signals, Nanoseconds timeout) {
  constexpr Nanoseconds kSoon = 10 * kMillisecond;
  const long count = wait.watch_with(-1, std::min(timeout, kSoon));
  if (count != 0 || timeout <= kSoon) return count >= 0;
  const Fd pending(raw::call(SYS_signalfd4, -1, &signals, sizeof signals, O_CLOEXEC));
  return pending && wait.watch_with(pending.get(), timeout == kNever ? kNever : timeout - kSoon) >= 0;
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

bool Announcer::keep_upload(const Wait& wait) {
  for (Listener& each : listeners()) {
    if (Arrival arrival; (wait.asks(each.fd) & POLLIN) && take_upload(each, arrival))
      return keep(each, arrival), true;
  }
  return false;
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

[[gnu::noinline]] Announcer::Awakening Announcer::sleep(const Wait& wait) {
  const kernel::SignalBlock block;
  const SignalSet blocked = wait.mask() ? *wait.mask() : block.before();
  const Nanoseconds left = wait.remaining();
  const Nanoseconds span = left != 0 ? left : is_client_sending(wait) ? kCheckInterval : 0;
  if (status.mode != Mode::kQueue) return {.has_timed_out = span == 0, .unslept = span};
  const Nanoseconds alarm = kernel::time_to_alarm();
  if (alarm <= kLeadOnAlarm && keep_upload(wait)) return {};
  // One that came while the program had it blocked has found its place already.
  const SignalSet earlier = stop_signals::pending(block.before());
  const bool is_alarm_ahead = alarm != kNever && alarm > kLeadOnAlarm;
  if (!watch(wait, ~blocked, is_alarm_ahead ? std::min(span, alarm - kLeadOnAlarm) : span))
    return {.has_timed_out = span == 0, .unslept = span};
  const SignalSet stops = stop_signals::pending(blocked) & ~(earlier & block.before());
  if (stops != 0 && keep_upload(wait)) return stop_signals::keep(stops), Awakening{};
  return {kernel::SignalBlock::deliver_with(blocked), span == 0};
}

long Announcer::wait_for_clients(Wait& wait, NextAccept next) {
  if (listener_ || wait.timeout() == 0) return wait_once(wait, next, wait.timeout());
  if (!is_any_held()) {
    // A sibling may hold an upload meanwhile, of which this worker hears nothing.
    const bool is_shared = std::ranges::any_of(listeners(), &Listener::is_shared);
    const long result = wait_once(wait, next, std::min(wait.timeout(), is_shared ? kCheckInterval : kNever));
    if (result != 0 || dry_run::is_child() || (wait.remaining() == 0 && !is_any_held())) return result;
  }
  for (;;) {
    const Awakening awakening = listener_ ? Awakening{} : sleep(wait);
    if (const Listener* listener = listener_) return wait.answer_only(listener->fd);
    if (awakening.interruption != Interruption::kNone) return -EINTR;
    const long result = wait_once(wait, next, awakening.unslept);
    if (result != 0 || awakening.has_timed_out || dry_run::is_child()) return result;
  }
}

[[gnu::noinline]] bool Announcer::accept_while_held(Listener& listener, NextAccept next, Arrival& arrival) {
  if (listener_ || status.mode != Mode::kQueue || !kernel::is_blocking(listener.fd)) return false;
  const Nanoseconds timeout = kernel::timeout_of(listener.fd, SO_RCVTIMEO);
  pollfd entry = {listener.fd, POLLIN, 0};
  timespec limit = to_timespec(timeout);
  const Call call = Call::of(SYS_ppoll, &entry, 1, timeout == kNever ? nullptr : &limit);
  for (const Wait wait(call); listener.helper_has_clients && !dry_run::is_child();) {
    if (kernel::poll(listener.fd, POLLIN) != 0) {
      if (next_client(listener, next, timeout != kNever, arrival)) return true;
      continue;
    }
    const Awakening awakening = sleep(wait);
    if (take(listener.fd, listener.flags, arrival)) return true;
    if (awakening.interruption >= least_to_fail(timeout)) return arrival.fd = -EINTR, true;
    if (awakening.has_timed_out) return arrival.fd = -EAGAIN, true;
    if (awakening.unslept != 0) return false;
  }
  return dry_run::is_child();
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
    if (left == 0 || is_any_held()) return 0;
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
  return true;
}

void Announcer::withdraw() {
  if (Listener* listener = listener_.exchange(nullptr)) put_back(*listener, arrival_);
  stop_signals::deliver();
}

void Announcer::before_close(int fd) {
  if (const Listener* listener = listener_; listener && (fd == arrival_.fd || fd == listener->fd)) withdraw();
  may_have_lower_number_ = true;
}

void Announcer::forget() {
  if (listener_.exchange(nullptr)) raw::call(SYS_close, arrival_.fd);
}

}  // namespace coshim::queue
