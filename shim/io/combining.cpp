#include "shim/io/combining.h"

#include <sys/wait.h>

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

// Another process would see the cork, and be left with it if this one were killed. A socket that only
// children have inherited is taken back when they have all been reaped.
bool may_cork(const Descriptor& socket) {
  static constinit std::atomic<uint32_t> childless_at = 0;
  if (socket.is_exclusive()) return true;
  if (!socket.is_at_most_inherited()) return false;
  const uint32_t forks = Descriptor::forks();
  if (childless_at.load(kRelaxed) == forks) return true;
  if (raw::call(SYS_waitid, P_ALL, 0, nullptr, WEXITED | WNOHANG | WNOWAIT | __WALL, nullptr) != -ECHILD)
    return false;
  childless_at.store(forks, kRelaxed);
  return true;
}

// It may have these from its listener or from a child.
bool has_usual_options(Descriptor& socket, int fd) {
  std::atomic<bool>& is_known = socket.deferred.suits_holding;
  if (socket.is_exclusive() && is_known.load(kRelaxed)) return true;
  is_known.store(
      socket_option<linger>(fd, SO_LINGER).l_onoff == 0 && socket_option<int>(fd, TCP_CORK, IPPROTO_TCP) == 0,
      kRelaxed);
  return is_known.load(kRelaxed);
}

bool set_cork(Descriptor& socket, int is_on) {
  return socket.use([&](int fd) {
    return raw::call(SYS_setsockopt, fd, IPPROTO_TCP, TCP_CORK, &is_on, sizeof is_on);
  }) == 0;
}

// The connection has broken since the writes were made, so its error is for the next call.
void send_gathered(Descriptor& socket, const WriteBuffer& buffer, int flags) {
  const long error = socket.use([&](int fd) { return buffer.send(fd, flags); });
  if (error != 0 && error != -EPIPE) socket.keep_error(error);
}

void adjust(std::atomic<int8_t>& score, int change, int lowest) {
  const int before = +score.load(kRelaxed);
  const int after = std::clamp(before + change, std::min(before, lowest), kHighest);
  if (after != before) score.store(static_cast<int8_t>(after), kRelaxed);
}

}  // namespace

void push_held(Descriptor& socket) {
  if (!socket.deferred.holder.load()) return;
  const Guard guard(socket.deferred.lock);
  Burst* burst = socket.deferred.holder.load(kRelaxed);
  if (!burst) return;
  send_gathered(socket, burst->buffer_, 0);
  if (burst->cork_ != Burst::Cork::kNone) set_cork(socket, 0);
  socket.deferred.holder.store(nullptr, std::memory_order_release);
}

void Burst::empty_buffer(Descriptor& socket) {
  if (!buffer_.empty()) {
    send_gathered(socket, buffer_, MSG_MORE);
    if (cork_ == Cork::kNone) cork_ = Cork::kUntilNextWrite;
  }
  buffer_.close();
}

// Returns false if the write must go to the kernel, as what came before it then has.
bool Burst::take(Descriptor& socket, WriteBuffer::Bytes bytes) {
  // Not under the lock, since the copy may sleep in a page fault.
  const bool is_staged = buffer_.stage(bytes);
  const Guard guard(socket.deferred.lock);
  if (socket.deferred.holder.load(kRelaxed) != this) return false;
  if (is_staged) {
    buffer_.add(bytes.size());
    return true;
  }
  if (expects_more_ && cork_ != Cork::kOption && set_cork(socket, 1)) cork_ = Cork::kOption;
  empty_buffer(socket);
  return false;
}

// Scores the last write. Returns the time, if it has had to look.
Nanoseconds Burst::judge(Nanoseconds longest_gap) {
  Score& score = *std::exchange(score_, nullptr);
  const Nanoseconds time = written_at_ != 0 ? now() : 0;
  const Nanoseconds gap = time - written_at_;
  const int loss = gap >= kNoticeable ? kNoticeableMiss : kMiss;
  const int lowest = gap >= kNoticeable ? -kNoticeableMiss : 0;
  // A long reply would earn its own writes' scores back, so a delay also counts against its first write.
  if (gap >= kGapBeforeWrite && &score != first_score_ && score.load(kRelaxed) >= kHoldFrom)
    adjust(*first_score_, -loss, lowest);
  adjust(score, gap < longest_gap ? 1 : -loss, lowest);
  return time;
}

bool Burst::before_write(Descriptor& socket, int fd, unsigned shape, WriteBuffer::Bytes bytes,
                         bool may_hold) {
  push_for_other();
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
  if (writes_ == 0) first_score_ = score_;
  written_at_ = score_->load(kRelaxed) == 0 ? 0 : time != 0 ? time : now();
  expects_more_ =
      written_at_ != 0 && std::min(score_->load(kRelaxed), first_score_->load(kRelaxed)) >= kHoldFrom &&
      (is_holding() ? written_at_ - held_since_ < kGapBeforeWrite
                    : may_hold && start_holding(socket, fd, bytes.size() - 1 < WriteBuffer::kMostBytes));
  return is_holding() && take(socket, bytes);
}

bool Burst::start_holding(Descriptor& socket, int fd, bool may_gather) {
  Deferred& deferred = socket.deferred;
  const auto is_allowed = [&] {
    return Deferred::may_hold && !deferred.is_ruled_out && socket.is_open() && may_cork(socket);
  };
  // The poller would have told of a hang-up.
  const bool is_known_quiet =
      dry_ == &socket && socket.became_readable_after(0) && socket.is_drained(socket.channel.edges());
  if (!is_allowed() || socket.channel.is_irregular() || socket.has_low_water_mark() ||
      !has_usual_options(socket, fd) || !(is_known_quiet || is_quiet(fd)))
    return false;
  const Guard guard(deferred.lock);
  const Burst* nobody = nullptr;
  if (deferred.holder.load(kRelaxed) || !holding.compare_exchange_strong(nobody, this)) return false;
  // Others first forbid it, and then look for a holder.
  deferred.holder = this;
  if (!is_allowed()) {
    deferred.holder.store(nullptr, std::memory_order_release);
    stop_holding();
    return false;
  }
  cork_ = Cork::kNone;
  buffer_.close();
  if (may_gather && socket.is_callers_alone()) buffer_.open(fd);
  held_fd_ = fd;
  held_since_ = written_at_;
  return true;
}

// The cork may be another thread's, and must not delay this one's bytes.
void Burst::after_held_write(Descriptor& socket, bool may_go_on) {
  if (may_go_on && expects_more_ && socket.deferred.holder.load(kRelaxed) == this) return;
  if (may_go_on && cork_ == Cork::kUntilNextWrite) cork_ = Cork::kNone;
  push_held(socket);
  if (socket_ == &socket && is_holding()) stop_holding();
}

void Burst::stop_holding() {
  held_fd_.store(-1, kRelaxed);
  holding.store(nullptr, std::memory_order_release);
}

// Corking a single write for the sake of the FIN costs as much as it saves.
void Burst::before_shutdown(int fd) {
  if (!is_on(fd)) return end();
  push_for_other();
  judge(writes_ != 0 ? kGapBeforeEnd : 0);
  if (!is_holding()) return;
  const Guard guard(socket_->deferred.lock);
  if (socket_->deferred.holder.load(kRelaxed) == this) empty_buffer(*socket_);
}

// close would drop the held bytes if input came just before it. After shutdown, such input has come too late.
void Burst::before_close(int fd) {
  before_shutdown(fd);
  if (const DescriptorRef socket = DescriptorTable::find(held_fd_);
      socket && socket->is_callers_alone() && !socket->deferred.is_ruled_out && is_quiet(fd) &&
      raw::call(SYS_shutdown, fd, SHUT_WR) == 0)
    socket->deferred.holder = nullptr;
  end();
}

void Burst::end_unfollowed() {
  if (score_) judge(0);
  if (!is_holding()) return;
  if (socket_->deferred.holder.load() == this) push_held(*socket_);
  stop_holding();
}

void Burst::push_for_owner() const {
  const int fd = held_fd_;
  if (const DescriptorRef socket = fd >= 0 ? DescriptorTable::find(fd) : DescriptorRef()) push_held(*socket);
}

}  // namespace coshim::io
