#include "shim/queue/helper/held_client.h"

#include <linux/netlink.h>
#include <linux/sock_diag.h>
#include <linux/unix_diag.h>

#include <algorithm>
#include <array>

#include "shim/queue/common/readiness.h"
#include "shim/queue/helper/wakeup.h"
#include "shim/status/status.h"

namespace coshim::queue::helper {
namespace {

constexpr Nanoseconds kIdleBeforeQuestion = 250 * kMillisecond;
constexpr Nanoseconds kLongestPauseInUpload = 2 * kSecond;
// For a client of which a dry run can tell nothing.
constexpr Nanoseconds kPatienceInDoubt = 10 * kSecond;
// Dry runs take at most this part of a worker's time, and ever less while they agree.
constexpr int kShareOfTime = 20;
constexpr Nanoseconds kLongestPause = kSecond;

constinit held::Queue overdue;
Nanoseconds next_question = 0;
Nanoseconds pause = 0;
// The latest timeouts for a silent client and for one that is part-way, which stand in until its own dry run.
Nanoseconds usual_timeouts[2] = {kNever, kNever};

// One attribute of a Unix socket, from sock_diag(7). Zero if it cannot be had.
template <class T>
T describe_local_socket(uint32_t inode, uint32_t show) {
  const Fd netlink(raw::call(SYS_socket, AF_NETLINK, SOCK_DGRAM, NETLINK_SOCK_DIAG));
  const struct {
    nlmsghdr header;
    unix_diag_req body;
  } request = {{sizeof request, SOCK_DIAG_BY_FAMILY, NLM_F_REQUEST, 0, 0},
               {AF_UNIX, 0, 0, ~0U, inode, show, {~0U, ~0U}}};
  struct {
    nlmsghdr header;
    unix_diag_msg body;
    nlattr attribute;
    T value;
  } reply{};
  raw::call(SYS_write, netlink.get(), &request, sizeof request);
  raw::call(SYS_recvfrom, netlink.get(), &reply, sizeof reply, MSG_DONTWAIT, nullptr, nullptr);
  const bool has_value = reply.header.nlmsg_type == SOCK_DIAG_BY_FAMILY &&
                         reply.attribute.nla_len >= sizeof reply.attribute + sizeof reply.value;
  return has_value ? reply.value : T{};
}

// A Unix socket's bytes count against its sender, at nearly a kilobyte for each write however small, and the
// receiver is not told when that is full. Linux calls it writable up to a quarter of its buffer.
[[gnu::noinline]] bool may_sender_be_blocked(int fd, size_t unread) {
  constexpr size_t kSurelyFits = 48;
  if (unread <= kSurelyFits) return false;
  const auto sender = describe_local_socket<uint32_t>(kernel::inode_of(fd), UDIAG_SHOW_PEER);
  const auto memory =
      describe_local_socket<std::array<uint32_t, SK_MEMINFO_SNDBUF + 1>>(sender, UDIAG_SHOW_MEMINFO);
  return memory[SK_MEMINFO_WMEM_ALLOC] >= memory[SK_MEMINFO_SNDBUF] / 4;
}

template <class Visitor>
void visit_held(Visitor visit) {
  jobs.visit(
      [&](Job& job) { return job.state != Job::State::kHeld || visit(static_cast<HeldClient&>(job)); });
}

}  // namespace

constinit held::Queue held::ready;
constinit HeldClient* held::question = nullptr;
constinit bool held::is_question_taken = false;
constinit int held::claims = 0;

HeldClient::HeldClient(Fd client, const Message& request)
    : Job(std::move(client)),
      peer(request.peer),
      silent_for(request.time),
      expects_http_(request.expects_http),
      is_put_back_(request.kind == Message::kPutBack) {
  state = State::kHeld;
  ++status.held_clients;
  ++status.coroutines_started;
}

HeldClient::~HeldClient() {
  --status.held_clients;
  ++status.coroutines_finished;
}

void HeldClient::release() {
  is_released_ = true;
  wake(Wake::kInterrupt, loop);
}

void HeldClient::reset() {
  is_reset_ = true;
  withdraw_question();
  release();
}

void HeldClient::apply(const Forecast& forecast) {
  withdraw_question();
  forecast_ = forecast;
  if (forecast.kind == Forecast::kWaits) {
    const bool is_sooner = forecast.timeout < std::exchange(usual_timeouts[bytes != 0], forecast.timeout);
    if (is_sooner) visit_held([](HeldClient& each) { return each.wake(Wake::kInterrupt, each.loop), true; });
  }
  is_released_ |= forecast.needs_release();
  wake(Wake::kInterrupt, loop);
}

void HeldClient::withdraw_question() {
  if (queue_link.is_linked()) overdue.remove(*this);
  if (held::question == this) held::question = nullptr;
}

Nanoseconds HeldClient::patience() const {
  if (!forecast_) return usual_timeouts[bytes != 0];
  return forecast_->kind == Forecast::kWaits ? forecast_->timeout : kPatienceInDoubt;
}

void HeldClient::wait_for_request() {
  Readiness readiness(socket.fd(), peer.is_inet(), expects_http_);
  while (!is_released_ && !readiness.update(kernel::poll(socket.fd(), Readiness::kEvents))) {
    if (readiness.unread() != bytes) {
      bytes = readiness.unread();
      if (!peer.is_inet() && may_sender_be_blocked(socket.fd(), bytes)) return;
      since = now();
      forecast_.reset();
      is_overdue_ = false;
      withdraw_question();
      if (readiness.can_poll()) continue;  // The buffer may be full.
    }
    const Nanoseconds idle = now() - since;
    limit = patience();
    if (idle >= limit) {
      silent_for = idle;
      return;
    }
    if (idle >= kIdleBeforeQuestion && !std::exchange(is_overdue_, true)) {
      overdue.push_front(*this);
      held::call_worker();
    }
    const Nanoseconds span = is_overdue_ ? limit : std::min(limit, kIdleBeforeQuestion);
    wait(Channel::kReadable, span > kNever - since ? kNever : since + span);
  }
}

void HeldClient::run() {
  if (!is_put_back_) wait_for_request();
  withdraw_question();
  if (is_reset_) return socket.reset_on_close();
  socket.unwatch();
  state = State::kReady;
  is_put_back_ ? held::ready.push_front(*this) : held::ready.push_back(*this);
  held::call_worker();
}

// The newest is asked about first, so that one who waits for a greeting is not behind a crowd of silent ones.
void held::call_worker() {
  if (!question && !is_question_taken && now() >= next_question) question = overdue.pop_front();
  const bool has_work = !ready.empty() || (question && !is_question_taken);
  if (has_work && claims == 0) wakeup::send();
}

void held::pace_questions(Nanoseconds duration, const Forecast& forecast) {
  const bool is_routine = !forecast.needs_release() && !overdue.empty();
  pause = std::max(duration * kShareOfTime, is_routine ? std::min(2 * pause, kLongestPause) : 0);
  next_question = now() + pause;
}

HeldClient* held::oldest_sender() {
  const Nanoseconds lately = now() - kLongestPauseInUpload;
  HeldClient* found = nullptr;
  visit_held(
      [&](HeldClient& each) { return !(found = each.bytes != 0 && each.since > lately ? &each : nullptr); });
  return found;
}

void held::release_oldest() {
  visit_held([](HeldClient& oldest) { return oldest.release(), false; });
}

void held::release_all() {
  visit_held([](HeldClient& each) { return each.release(), true; });
}

void held::reset_all() {
  wakeup::forget();
  visit_held([](HeldClient& each) { return each.reset(), true; });
  while (HeldClient* client = ready.pop_front()) {
    client->socket.reset_on_close();
    client->destroy();
  }
}

}  // namespace coshim::queue::helper
