#include "shim/io/read_ahead.h"

#include <sys/ioctl.h>

#include "core/memory.h"
#include "shim/io/readiness.h"

namespace coshim::io {
namespace {

constexpr auto kRelaxed = std::memory_order_relaxed;

// A peek costs three calls. After one that has not paid, this many more tiny reads must come first.
constexpr uint16_t kReadsThatPay = 4;
constexpr int8_t kSetback = -100;

// With SO_PEEK_OFF, a peek would begin elsewhere and move the program's offset.
bool suits_peeking(Deferred& deferred, int fd) {
  if (deferred.suits_peeking.load(kRelaxed)) return true;
  int offset = -1;
  socklen_t size = sizeof offset;
  raw::call(SYS_getsockopt, fd, SOL_SOCKET, SO_PEEK_OFF, &offset, &size);
  deferred.suits_peeking.store(offset < 0, kRelaxed);
  return offset < 0;
}

// A peek stops at urgent data, unless it begins there. A read would then have put an end to POLLPRI.
bool began_at_urgent_mark(int fd) {
  int at_mark = 1;
  raw::call(SYS_ioctl, fd, SIOCATMARK, &at_mark);
  return at_mark != 0;
}

// Needs the lock. tcp(7): MSG_TRUNC discards.
Peeked* consume(Descriptor& socket) {
  Peeked* peeked = socket.deferred.peeked.load(kRelaxed);
  if (peeked->served != 0)
    socket.use(
        [&](int fd) { return raw::call(SYS_recvfrom, fd, 0, peeked->served, MSG_TRUNC | MSG_DONTWAIT); });
  if (peeked->reads < kReadsThatPay) socket.deferred.tiny_reads.store(kSetback, kRelaxed);
  socket.deferred.peeked.store(nullptr, std::memory_order_release);
  return peeked;
}

}  // namespace

long ReadAhead::start(Descriptor& socket, int fd, uint32_t edges, Nanoseconds empty_at, void* to,
                      size_t size) {
  Deferred& deferred = socket.deferred;
  if (!socket.is_exclusive() || (!spare_ && !(spare_ = create<Peeked>()))) return -kTryLater;
  const Guard guard(deferred.lock);
  if (deferred.peeked.load(kRelaxed)) return -kTryLater;
  // Others first make one of these conditions false, and then look for peeked bytes.
  deferred.peeked = spare_;
  long count = -kTryLater;
  if (Deferred::may_peek && !deferred.is_ruled_out && socket.is_callers_alone() &&
      !socket.channel.is_irregular() && suits_peeking(deferred, fd))
    count = raw::call(SYS_recvfrom, fd, spare_->bytes, sizeof spare_->bytes, MSG_PEEK | MSG_DONTWAIT);
  if (count > static_cast<long>(size) &&
      (socket.became_readable_after(empty_at) || !began_at_urgent_mark(fd)) &&
      coshim_user_copy(to, spare_->bytes, size)) {
    Peeked& peeked = *std::exchange(spare_, nullptr);
    peeked.edges = edges;
    peeked.size = count;
    peeked.served = size;
    peeked.reads = 1;
    return static_cast<long>(size);
  }
  deferred.peeked.store(nullptr, std::memory_order_release);
  if (count > 0) deferred.tiny_reads.store(kSetback, kRelaxed);
  return count > 0 ? -kTryLater : count;
}

long ReadAhead::serve(Descriptor& socket, void* to, size_t size, bool only_peeks) {
  const Guard guard(socket.deferred.lock);
  Peeked* peeked = socket.deferred.peeked.load(kRelaxed);
  if (!peeked) return -kTryLater;
  const bool serves = size <= static_cast<size_t>(peeked->size - peeked->served) &&
                      coshim_user_copy(to, peeked->bytes + peeked->served, size);
  if (serves) {
    peeked->reads += peeked->reads < kReadsThatPay;
    if (!only_peeks) peeked->served += size;
    if (peeked->served < peeked->size) [[likely]]
      return static_cast<long>(size);
    if (peeked->size < sizeof peeked->bytes) socket.note_drained(peeked->edges);
  }
  if (Peeked* surplus = std::exchange(spare_, consume(socket))) destroy(surplus);
  return serves ? static_cast<long>(size) : -kTryLater;
}

void consume_served(Descriptor& socket) {
  if (!socket.deferred.peeked.load()) return;
  const Guard guard(socket.deferred.lock);
  if (socket.deferred.peeked.load(kRelaxed)) destroy(consume(socket));
}

}  // namespace coshim::io
