#include "shim/io/combining.h"

#include <algorithm>

#include "shim/io/readiness.h"

namespace coshim::io {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

// How soon the next call must come. A peer can rarely use half a reply, but need not wait for the close.
constexpr Nanoseconds kGapBeforeWrite = 200 * kMicrosecond;
constexpr Nanoseconds kGapBeforeEnd = 30 * kMicrosecond;
constexpr Nanoseconds kNoticeable = kMillisecond;

// Each kind of write has a score, which rises by one whenever such a write is followed in time. Connections
// share them, since many carry only one reply. A settled score is only read, so loops do not contend for it.
constexpr int kHoldFrom = 4;
constexpr int kHighest = 63;
constexpr int kMiss = 3;
constexpr int kNoticeableMiss = 64;
constexpr int kScoreBits = 12;
constinit std::atomic<int8_t> scores[1 << kScoreBits];

constexpr uint8_t kMostWrites = 31;
constexpr uint8_t kMostBursts = 2;

// A process that is killed resets the connections that linger or have unread input, and what is unsent is
// lost. And a peer that has gone must get each write at once, so that the next one fails.
bool is_quiet(int fd) { return events_of(fd, POLLIN | POLLPRI | POLLRDHUP) == 0; }

// TLS in the kernel would hold the bytes in a record, which a push does not reach.
bool suits_holding(Descriptor& socket, int fd) {
  Deferred& deferred = socket.deferred;
  const bool is_exclusive = socket.is_exclusive();
  if (is_exclusive && deferred.suits_holding.load(kRelaxed)) return true;
  const bool suits = socket_option<linger>(fd, SO_LINGER).l_onoff == 0 &&
                     (is_exclusive || socket_option<char>(fd, TCP_ULP, IPPROTO_TCP) == 0);
  deferred.suits_holding.store(suits, kRelaxed);
  return suits;
}

}  // namespace

// tcp(7): clearing TCP_CORK sends what is queued. Under the program's own cork it would have stayed.
void push_held(Descriptor& socket) {
  if (!socket.deferred.holder.load()) return;
  socket.use([](int fd) {
    const int cork = socket_option<int>(fd, TCP_CORK, IPPROTO_TCP);
    return cork != 0 ? 0 : raw::call(SYS_setsockopt, fd, IPPROTO_TCP, TCP_CORK, &cork, sizeof cork);
  });
}

// Scores the last write. Returns the time, if it has had to look.
Nanoseconds Burst::judge(Nanoseconds longest_gap) {
  std::atomic<int8_t>& score = *std::exchange(score_, nullptr);
  const Nanoseconds time = written_at_ != 0 ? now() : 0;
  const Nanoseconds gap = time - written_at_;
  const int before = score.load(kRelaxed);
  int after = std::min(before + 1, kHighest);
  if (gap >= longest_gap) after = before <= 0 ? before : std::max(before - kMiss, 0);
  if (gap >= kNoticeable && before > 0) after = before - kNoticeableMiss;
  if (after != before) score.store(static_cast<int8_t>(after), kRelaxed);
  return time;
}

int Burst::before_write(Descriptor& socket, int fd, unsigned shape) {
  Deferred& deferred = socket.deferred;
  Nanoseconds time = 0;
  if (is_on(fd) && socket_ == &socket) {
    time = judge(kGapBeforeWrite);
    writes_ += writes_ < kMostWrites;
  } else {
    const bool is_dry = dry_ == &socket;
    end();
    if (is_dry) dry_ = &socket;
    socket_ = &socket;
    fd_ = fd;
    writes_ = 0;
    earlier_bursts_ = deferred.bursts.load(kRelaxed);
    if (earlier_bursts_ < kMostBursts) deferred.bursts.store(earlier_bursts_ + 1, kRelaxed);
  }
  const uint32_t kind = shape << 16 | deferred.listener.load(kRelaxed) << 8 | earlier_bursts_ << 5 | writes_;
  score_ = &scores[kind * 0x9e3779b1U >> (32 - kScoreBits)];
  const int score = score_->load(kRelaxed);
  written_at_ = score <= 0 ? 0 : time != 0 ? time : now();
  is_last_held_ = score >= kHoldFrom &&
                  (is_holding() ? written_at_ - held_since_ < kGapBeforeWrite : start_holding(socket, fd));
  return is_last_held_ ? MSG_MORE : 0;
}

bool Burst::start_holding(Descriptor& socket, int fd) {
  Deferred& deferred = socket.deferred;
  const Burst* nobody = nullptr;
  // The poller would have told of a hang-up.
  const bool is_known_quiet =
      dry_ == &socket && socket.became_readable_after(0) && socket.is_drained(socket.channel.edges());
  if (!Deferred::may_hold || deferred.is_ruled_out || socket.channel.is_irregular() ||
      socket.has_low_water_mark() || !suits_holding(socket, fd) || !(is_known_quiet || is_quiet(fd)) ||
      !deferred.holder.compare_exchange_strong(nobody, this))
    return false;
  held_fd_ = fd;
  held_since_ = written_at_;
  return true;
}

// Whoever changed one of these has pushed already, and may have been too early for this write.
void Burst::after_held_write(Descriptor& socket, bool has_written, bool is_watched) {
  if (has_written && is_last_held_ && is_watched && socket.is_open() && !socket.deferred.is_ruled_out &&
      Deferred::may_hold)
    return;
  if (!has_written || is_last_held_) push_held(socket);
  stop_holding();
}

void Burst::before_last_write(int fd) {
  if (!is_on(fd)) return end();
  judge(kGapBeforeWrite);
}

void Burst::after_last_write(bool has_written) {
  if (is_holding()) has_written ? stop_holding() : push();
}

void Burst::before_shutdown(int fd) {
  if (!is_on(fd)) return end();
  judge(kGapBeforeEnd);
}

// close would drop the held bytes if input came just before it. After shutdown, such input has come too late.
void Burst::before_close(int fd) {
  before_shutdown(fd);
  if (!is_holding()) return;
  const DescriptorRef socket = DescriptorTable::find(fd);
  after_last_write(socket && socket->deferred.holder == this && socket->is_callers_alone() &&
                   !socket->deferred.is_ruled_out && is_quiet(fd) &&
                   raw::call(SYS_shutdown, fd, SHUT_WR) == 0);
}

void Burst::end_unfollowed() {
  if (score_) judge(0);
  if (is_holding()) push();
}

void Burst::push() {
  push_for_owner();
  stop_holding();
}

void Burst::push_for_owner() const {
  if (const DescriptorRef socket = DescriptorTable::find(held_fd_)) push_held(*socket);
}

// The record may be another socket's by now.
void Burst::stop_holding() {
  const Burst* self = this;
  socket_->deferred.holder.compare_exchange_strong(self, nullptr);
  held_fd_.store(-1, kRelaxed);
}

}  // namespace coshim::io
