// A socket that other descriptors may share, as all do after a fork, would begin each wait with two questions
// about its flags and timeout. On a busy one they are put off, and are asked only if the wait lasts.
#pragma once

#include "core/loop.h"
#include "shim/io/operation.h"

namespace coshim::io {

// When this process last changed a flag or a timeout that another descriptor may share.
inline constinit std::atomic<Nanoseconds> last_shared_change = 0;
inline void end_presumptions() { last_shared_change = now(); }

// For a read or an accept that has not waited yet. True if the operation now presumes that it blocks.
inline bool presume_if_busy(const Task& self, Operation& operation) {
  constexpr Nanoseconds kBrief = 10 * kMillisecond;
  constexpr uint8_t kBusy = 8;
  constexpr uint8_t kAskEvery = 64;
  constexpr auto kRelaxed = std::memory_order_relaxed;
  Descriptor& socket = *operation.descriptor;
  if (socket.is_exclusive() || !self.can_block_alone()) return false;
  const Nanoseconds time = self.loop->turn_began();
  const Nanoseconds last_call = socket.last_call.load(kRelaxed);
  uint8_t calls =
      time - last_call < kBrief && last_call > last_shared_change ? socket.brief_calls.load(kRelaxed) : 0;
  if (calls == kBusy + kAskEvery) calls = kBusy;
  if (calls == kBusy && (socket.is_nonblocking() || socket.timeout(Direction::kIn) < 100 * kBrief)) calls = 0;
  socket.last_call.store(time, kRelaxed);
  socket.brief_calls.store(calls + 1, kRelaxed);
  if (calls >= kBusy) operation.presume_blocking(time + kBrief);
  return calls >= kBusy;
}

}  // namespace coshim::io
