// Two kinds of work are put off, so that several calls make one trip through TCP: sending what has been
// written (combining.h), and consuming what has been read (read_ahead.h). catch_up.h hides both from other
// calls. This is what they keep for a socket.
#pragma once

#include <atomic>
#include <cstdint>

#include "core/lock.h"

namespace coshim::io {

class Burst;

// A copy of the first bytes in a socket's receive queue.
struct Peeked {
  uint32_t edges = 0;  // the channel's count before the peek
  uint16_t size = 0;
  uint16_t served = 0;  // always less than `size`
  uint16_t reads = 0;
  char bytes[2038];
};

struct Deferred {
  void reset() {
    constexpr auto kRelaxed = std::memory_order_relaxed;
    holder.store(nullptr, kRelaxed);
    is_ruled_out.store(false, kRelaxed);
    suits_holding.store(false, kRelaxed);
    suits_peeking.store(false, kRelaxed);
    bursts.store(0, kRelaxed);
    tiny_reads.store(0, kRelaxed);
    listener.store(0, kRelaxed);
  }

  // For the whole process, and for good.
  static inline constinit std::atomic<bool> may_hold = true;
  static inline constinit std::atomic<bool> may_peek = true;
  static inline constinit std::atomic<bool> has_locked_file = false;  // so another process may notice a close

  std::atomic<Burst*> holder = nullptr;  // the one that is holding its writes
  std::atomic<Peeked*> peeked = nullptr;
  Lock lock;  // for changes to those two
  std::atomic<bool> is_ruled_out = false;
  // The kernel has been asked for the options that would rule it out.
  std::atomic<bool> suits_holding = false;
  std::atomic<bool> suits_peeking = false;

  // These only guide predictions.
  std::atomic<uint8_t> bursts = 0;
  std::atomic<int8_t> tiny_reads = 0;
  std::atomic<uint8_t> listener = 0;  // the low bits of its number, plus one
};

}  // namespace coshim::io
