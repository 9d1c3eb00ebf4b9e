#include "shim/queue/intake.h"

#include <fcntl.h>

#include <algorithm>

#include "shim/queue/dry_run.h"
#include "shim/queue/readiness.h"
#include "shim/status/status.h"

namespace coshim::queue {
namespace {

using kernel::SignalBlock;
using enum kernel::SignalEffect;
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
// Sets `is_signalled` if a handler has run meanwhile.
bool becomes_ready(Listener& listener, const Arrival& arrival, bool& is_signalled) {
  Readiness readiness(arrival.fd, arrival.peer.is_inet(), listener.expects_http);
  pollfd entries[] = {{arrival.fd, 0, 0}, {listener.fd, POLLIN, 0}};
  const size_t count = std::exchange(listener.has_met_stall, true) ? 2 : 1;
  Deadline deadline;
  for (Nanoseconds left = kGrace, step = 20 * kMicrosecond; left != 0;
       left = deadline.remaining(), step *= 2) {
    const bool can_poll = readiness.can_poll();
    timespec span = to_timespec(can_poll ? left : std::min(left, step));
    entries[0].events = can_poll ? Readiness::kEvents : POLLRDHUP;
    const long result = kernel::call(SYS_ppoll, entries, count, &span, nullptr, 0);
    is_signalled |= result == -EINTR;
    if (is_ready(listener, readiness, entries[0].revents | (can_poll ? 0 : POLLIN))) {
      // One that was ready at once says nothing of the crowd.
      listener.has_met_stall = entries[1].revents != 0;
      return true;
    }
    if (entries[1].revents != 0 || (result == 0 && can_poll) || is_signalled) break;
    if (!deadline.is_set()) deadline = Deadline::after(kGrace);
  }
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
  bool is_signalled = false;
  if (!is_given_up) {
    const bool is_whole = !listener.holds() || becomes_ready(listener, *arrival, is_signalled);
    if (is_whole && !listener.helper_has_clients) return arrival;
    if (!block) block.emplace();
    // Which handler it was is not known. If that matters, the signal came just after the program's accept.
    const bool is_in_doubt =
        is_signalled && !is_for_poll && kernel::has_handler(kRestarts) && kernel::has_handler(kInterrupts);
    if (is_in_doubt || !hand_off(listener, link, *arrival, is_whole)) return arrival;
  }

  kernel::call(SYS_close, fd);
  arrival = is_given_up || listener.helper_has_work ? take_from_helper(listener, link) : std::nullopt;
  if (arrival) return arrival;
  const auto least = is_for_poll ? kRestarts : kInterrupts;
  if (block->pending() >= least || (is_signalled && (is_for_poll || kernel::has_handler(kInterrupts))))
    return Arrival{-EINTR};
  return std::nullopt;
}

void put_back(Listener& listener, const Arrival& arrival) {
  const SignalBlock block;
  HelperLink(listener).ask({.kind = Message::kPutBack, .time = arrival.silent_for, .peer = arrival.peer},
                           arrival.fd, IfAbsent::kStart);
  kernel::call(SYS_close, arrival.fd);
}

}  // namespace coshim::queue
