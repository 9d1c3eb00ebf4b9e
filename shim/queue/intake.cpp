#include "shim/queue/intake.h"

#include <fcntl.h>

#include <algorithm>

#include "shim/io/accept_timer.h"
#include "shim/queue/common/readiness.h"
#include "shim/queue/dry_run.h"
#include "shim/queue/stop_signals.h"
#include "shim/status/host.h"
#include "shim/status/status.h"

namespace coshim::queue {
namespace {

using kernel::SignalBlock;
using enum Interruption;
using IfAbsent = HelperLink::IfAbsent;

// A request mostly follows its connection closely, and waiting for it here is far cheaper than a hand-off.
constexpr Nanoseconds kGrace = 10 * kMillisecond;

// Once a client has let the time run out, the next one gives way to any other, so a crowd costs one wait.
[[gnu::noinline]] bool becomes_ready(Listener& listener, Readiness& readiness, int client) {
  pollfd entries[] = {{client, 0, 0}, {listener.fd, POLLIN, 0}};
  const size_t count = std::exchange(listener.has_met_stall, true) ? 2 : 1;
  Deadline deadline;
  for (Nanoseconds left = kGrace, step = 20 * kMicrosecond; left != 0;
       left = deadline.remaining(), step *= 2) {
    const bool can_poll = readiness.can_poll();
    timespec span = to_timespec(can_poll ? left : std::min(left, step));
    entries[0].events = can_poll ? Readiness::kEvents : POLLRDHUP;
    const long result = kernel::call(SYS_ppoll, entries, count, &span, nullptr, 0);
    if (readiness.update(entries[0].revents | (can_poll ? 0 : POLLIN))) {
      // One that was ready at once says nothing of the crowd.
      listener.has_met_stall = entries[1].revents != 0;
      return true;
    }
    if (entries[1].revents != 0 || (result == 0 && can_poll)) break;
    if (!deadline.is_set()) deadline = Deadline::after(kGrace);
  }
  return false;
}

Forecast forecast_for(Listener& listener, const Received& question) {
  if (listener.state == Listener::State::kLeftAlone) return {Forecast::kWaitsForOthers};
  return dry_run::forecast(listener.fd, question.client.get(), question.message.peer);
}

bool receive_client(const Listener& listener, HelperLink& link, Arrival& arrival) {
  Received& received = link.reply;
  if (received.message.kind != Message::kClient) return false;
  link.confirm_client();
  set_accept_flags(received.client.get(), ~listener.flags | SOCK_CLOEXEC, listener.flags);
  arrival = {received.client.release(), received.message.time, received.message.peer, received.message.id};
  return true;
}

bool take_from_helper(Listener& listener, HelperLink& link, Arrival& arrival) {
  while (link.ask({Message::kTake})) {
    if (receive_client(listener, link, arrival)) return true;
    const Received& received = link.reply;
    const bool is_silent = kernel::unread_bytes(received.client.get()) == 0;
    const Forecast forecast = forecast_for(listener, received);
    if (dry_run::is_child() || !link.ask({.kind = Message::kForecast, .forecast = forecast})) break;
    if (is_silent && forecast.kind == Forecast::kAnswers) listener.leave_alone("it greets its clients");
  }
  return false;
}

// Whether a signal has ended the call: with EINTR, or with an upload that the signal is to wait for.
bool is_interrupted(Listener& listener, const SignalBlock& block, bool is_for_poll, Arrival& arrival) {
  if (const SignalSet stops = stop_signals::pending(0) & ~block.before();
      stops != 0 && take_upload(listener, arrival))
    return stop_signals::keep(stops), true;
  arrival.fd = -EINTR;
  return block.pending() >= (is_for_poll ? kRestarts : kFails);
}

[[gnu::cold]] bool take_known_work(Listener& listener, bool is_for_poll, Arrival& arrival) {
  const SignalBlock block;
  HelperLink link(listener);
  return take_from_helper(listener, link, arrival) || is_interrupted(listener, block, is_for_poll, arrival);
}

// A worker that lost a race for a client would block where it cannot be given an upload.
[[gnu::cold]] bool accept_briefly(Listener& listener, NextAccept accept, bool is_for_poll, Arrival& arrival) {
  if (status.mode == Mode::kQueue && kernel::is_blocking(listener.fd)) {
    const SignalBlock block;
    if (io::accept_timer::open() == 0) {
      set_kernel_mask(kAllSignals & ~bit_of(io::accept_timer::kSignal));
      Address& peer = arrival.peer;
      arrival.fd = io::accept_timer::accept(listener.fd, peer.storage, peer.size, listener.flags, kGrace);
      io::accept_timer::close();
      return arrival.fd != -EINTR || is_interrupted(listener, block, is_for_poll, arrival);
    }
  }
  arrival.fd = accept(listener.fd, arrival.peer, listener.flags);
  return true;
}

// Nothing if the connection is a real client's after all.
[[gnu::cold]] std::optional<bool> answer_wakeup(Listener& listener, bool is_for_poll, Arrival& arrival) {
  const SignalBlock block;
  HelperLink link(listener);
  const bool is_claimed = link.ask({.kind = Message::kClaim, .peer = arrival.peer});
  // With no descriptor left to ask through, an empty connection from such a place is taken for one.
  if (!is_claimed &&
      !(link.reply.message.error == EMFILE && (kernel::poll(arrival.fd, POLLRDHUP, kGrace) & POLLRDHUP) &&
        kernel::unread_bytes(arrival.fd) == 0))
    return std::nullopt;
  kernel::call(SYS_close, arrival.fd);
  if (is_claimed) listener.start_holding(false);
  listener.is_seen_to_wait |= is_claimed;
  return (is_claimed && take_from_helper(listener, link, arrival)) ||
         is_interrupted(listener, block, is_for_poll, arrival);
}

// A ready client goes to the helper only if an earlier one is waiting there. The program gets any that cannot
// go.
[[gnu::cold]] bool hand_off(Listener& listener, const SignalBlock& block, bool is_for_poll, bool is_ready,
                            Arrival& arrival) {
  if (!is_ready && !listener.is_seen_to_wait) {
    listener.is_seen_to_wait =
        dry_run::forecast(listener.fd, arrival.fd, arrival.peer).kind == Forecast::kWaits;
    if (dry_run::is_child()) return false;
    listener.is_seen_to_wait ? listener.start_holding(true) : listener.leave_alone();
    if (!listener.is_seen_to_wait) return true;
  }
  HelperLink link(listener);
  if (is_ready && !(link.ask({Message::kLook}) && listener.helper_has_work)) return true;
  const Message request = {
      .kind = Message::kHold, .expects_http = listener.expects_http, .peer = arrival.peer};
  if (!link.ask(request, arrival.fd, IfAbsent::kStart)) return true;
  status.count_sent_to_helper(status.holds);
  kernel::call(SYS_close, arrival.fd);
  return (listener.helper_has_work && take_from_helper(listener, link, arrival)) ||
         is_interrupted(listener, block, is_for_poll, arrival);
}

}  // namespace

void set_accept_flags(int fd, int from, int to) {
  const int changes = from ^ to;
  if (changes & SOCK_CLOEXEC) kernel::call(SYS_fcntl, fd, F_SETFD, to & SOCK_CLOEXEC ? FD_CLOEXEC : 0);
  if (changes & SOCK_NONBLOCK) kernel::call(SYS_fcntl, fd, F_SETFL, to & SOCK_NONBLOCK);
}

bool next_client(Listener& listener, NextAccept accept, bool is_for_poll, Arrival& arrival) {
  if (listener.helper_has_work && take_known_work(listener, is_for_poll, arrival)) [[unlikely]]
    return true;
  if (dry_run::is_child()) return false;
  arrival.silent_for = arrival.error = 0;
  arrival.peer.size = sizeof arrival.peer.storage;
  if (listener.helper_has_clients && listener.is_shared) [[unlikely]] {
    if (!accept_briefly(listener, accept, is_for_poll, arrival)) return false;
  } else {
    arrival.fd = accept(listener.fd, arrival.peer, listener.flags);
  }
  if (arrival.fd < 0) return true;
  if (may_be_wakeup(arrival.peer)) [[unlikely]] {
    if (const std::optional<bool> has_result = answer_wakeup(listener, is_for_poll, arrival))
      return *has_result;
  }
  if (has_seccomp_filter()) return true;  // Another thread has installed it during the wait.
  std::optional<SignalBlock> block;
  bool is_ready = true;
  if (listener.holds()) {
    Readiness readiness(arrival.fd, arrival.peer.is_inet(), listener.expects_http);
    is_ready = listener.are_reads_seen && readiness.update_at_once(arrival.error);
    if (!is_ready) block.emplace();
    is_ready = is_ready || becomes_ready(listener, readiness, arrival.fd);
    listener.expects_http |= readiness.is_http();
  }
  if ((is_ready && !listener.helper_has_clients) || arrival.error != 0) [[likely]]
    return true;
  return hand_off(listener, block ? *block : block.emplace(), is_for_poll, is_ready, arrival);
}

bool take_upload(Listener& listener, Arrival& arrival) {
  HelperLink link(listener);
  return link.ask({Message::kTakeUpload}) && receive_client(listener, link, arrival);
}

void put_back(Listener& listener, const Arrival& arrival) {
  const SignalBlock block;
  HelperLink(listener).ask({.kind = Message::kPutBack, .time = arrival.silent_for, .peer = arrival.peer},
                           arrival.fd, IfAbsent::kStart);
  kernel::call(SYS_close, arrival.fd);
}

}  // namespace coshim::queue
