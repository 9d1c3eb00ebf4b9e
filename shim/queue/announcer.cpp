#include "shim/queue/announcer.h"

#include <fcntl.h>

#include <algorithm>

#include "shim/queue/dry_run.h"

namespace coshim::queue {
namespace {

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

long Announcer::wait_for_clients(Wait& wait, NextAccept next) {
  if (const Listener* listener = listener_) {
    const bool is_asked = wait.asks(listener->fd) & POLLIN;
    if (wait.make(is_asked ? 0 : wait.timeout()) >= 0 && is_asked) wait.report(listener->fd, POLLIN, true);
    if (wait.count() != 0 || !is_asked) return wait.count();
  }
  for (Nanoseconds left = wait.timeout();; left = wait.remaining()) {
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
    if (left == 0) return 0;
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
}

void Announcer::before_close(int fd) {
  if (const Listener* listener = listener_; listener && (fd == arrival_.fd || fd == listener->fd)) withdraw();
  may_have_lower_number_ = true;
}

void Announcer::forget() {
  if (listener_.exchange(nullptr)) raw::call(SYS_close, arrival_.fd);
}

}  // namespace coshim::queue
