#include "shim/queue/intake.h"

#include <fcntl.h>

#include <algorithm>

#include "shim/queue/dry_run.h"
#include "shim/queue/readiness.h"
#include "shim/status/status.h"

namespace coshim::queue {
namespace {

using kernel::SignalBlock;
using IfAbsent = HelperLink::IfAbsent;

// A request mostly follows its connection closely, and waiting for it here is far cheaper than a hand-off.
constexpr Nanoseconds kGrace = 10 * kMillisecond;
// After this many, requests are no longer looked at.
constexpr uint8_t kEnoughPlainRequests = 32;

bool is_ready(Listener& listener, Readiness& readiness, int events) {
  if (listener.plain_requests == kEnoughPlainRequests) return events != 0;
  const bool is_whole = readiness.update(events);
  listener.expects_http |= readiness.is_http();
  listener.plain_requests =
      listener.expects_http ? 0 : listener.plain_requests + (is_whole && events == POLLIN);
  return is_whole;
}

// Once a client has let the time run out, the next one gives way to any other, so a crowd costs one wait.
bool becomes_ready(Listener& listener, Readiness& readiness, int client) {
  const Deadline deadline = Deadline::after(kGrace);
  pollfd entries[] = {{client, Readiness::kEvents, 0},
                      {listener.has_met_stall ? listener.fd : -1, POLLIN, 0}};
  for (Nanoseconds left = kGrace, step = 20 * kMicrosecond; left != 0;
       left = deadline.remaining(), step *= 2) {
    const bool can_poll = readiness.can_poll();
    timespec span = to_timespec(can_poll ? left : std::min(left, step));
    entries[0].events = can_poll ? Readiness::kEvents : POLLRDHUP;
    kernel::call(SYS_ppoll, entries, std::size(entries), &span, nullptr, 0);
    if (is_ready(listener, readiness, entries[0].revents | (can_poll ? 0 : POLLIN))) {
      listener.has_met_stall = false;
      return true;
    }
    if (entries[1].revents != 0) break;
  }
  listener.has_met_stall = true;
  return false;
}

Forecast forecast_for(Listener& listener, const Parcel& question) {
  if (listener.state == Listener::State::kLeftAlone) return {Forecast::kWaitsForOthers};
  return dry_run::forecast(listener.fd, question.client.get(), question.message.peer);
}

std::optional<Arrival> take_from_helper(Listener& listener, HelperLink& link) {
  while (link.ask({Message::kTake})) {
    Parcel& parcel = link.reply;
    if (parcel.message.kind == Message::kClient) {
      link.confirm_client();
      set_accept_flags(parcel.client.get(), ~listener.flags | SOCK_CLOEXEC, listener.flags);
      return Arrival{parcel.client.release(), parcel.message.time, parcel.message.peer};
    }
    const bool is_silent = kernel::unread_bytes(parcel.client.get()) == 0;
    const Forecast forecast = forecast_for(listener, parcel);
    if (dry_run::is_child() || !link.ask({.kind = Message::kForecast, .forecast = forecast})) break;
    if (is_silent && forecast.kind == Forecast::kAnswers) listener.leave_alone("it greets its clients");
  }
  return std::nullopt;
}

// A ready client goes to the helper only if an earlier one is waiting there.
bool hand_off(Listener& listener, HelperLink& link, const Arrival& arrival, bool is_ready) {
  if (is_ready && !(link.ask({Message::kLook}) && listener.helper_has_work)) return false;
  const Message request = {
      .kind = Message::kHold, .expects_http = listener.expects_http, .peer = arrival.peer};
  if (!link.ask(request, arrival.fd, IfAbsent::kStart)) return false;
  status.count_hand_off(status.holds);
  return true;
}

}  // namespace

void set_accept_flags(int fd, int from, int to) {
  const int changes = from ^ to;
  if (changes & SOCK_CLOEXEC) kernel::call(SYS_fcntl, fd, F_SETFD, to & SOCK_CLOEXEC ? FD_CLOEXEC : 0);
  if (changes & SOCK_NONBLOCK) kernel::call(SYS_fcntl, fd, F_SETFL, to & SOCK_NONBLOCK);
}

std::optional<Arrival> next_client(Listener& listener, NextAccept accept, bool is_for_poll) {
  std::optional<SignalBlock> block;
  std::optional<Arrival> arrival;
  if (listener.helper_has_work) {
    block.emplace();
    HelperLink link(listener);
    if ((arrival = take_from_helper(listener, link))) return arrival;
    block.reset();
  }

  arrival.emplace();
  const int fd = arrival->fd = accept(listener.fd, arrival->peer, listener.flags);
  if (fd < 0) return arrival;
  HelperLink link(listener);
  bool is_given_up = false;
  if (may_be_wakeup(arrival->peer)) {
    block.emplace();
    is_given_up = link.ask({.kind = Message::kClaim, .peer = arrival->peer});
    if (is_given_up) listener.start_holding(false);
  }
  if (!is_given_up) {
    bool is_whole = true;
    if (listener.holds()) {
      Readiness readiness(fd, arrival->peer.is_inet(), listener.expects_http);
      is_whole = is_ready(listener, readiness, kernel::poll(fd, Readiness::kEvents));
      if (!is_whole && !block) block.emplace();
      is_whole = is_whole || becomes_ready(listener, readiness, fd);
    }
    if (is_whole && !listener.helper_has_clients) return arrival;
    if (!block) block.emplace();
    if (!hand_off(listener, link, *arrival, is_whole)) return arrival;
  }

  kernel::call(SYS_close, fd);
  arrival = is_given_up || listener.helper_has_work ? take_from_helper(listener, link) : std::nullopt;
  const SignalBlock::Pending pending = arrival ? SignalBlock::Pending::kNone : block->pending();
  if (pending >= (is_for_poll ? SignalBlock::Pending::kRestarts : SignalBlock::Pending::kInterrupts))
    return Arrival{-EINTR};
  return arrival;
}

void put_back(Listener& listener, const Arrival& arrival) {
  const SignalBlock block;
  HelperLink(listener).ask({.kind = Message::kPutBack, .time = arrival.silent_for, .peer = arrival.peer},
                           arrival.fd, IfAbsent::kStart);
  kernel::call(SYS_close, arrival.fd);
}

}  // namespace coshim::queue
