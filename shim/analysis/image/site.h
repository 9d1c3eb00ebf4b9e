// site.h: what the analysis is given, and the verdict that it gives back.
#pragma once

#include <cstdint>
#include <span>

#include "shim/analysis/image/arch.h"
#include "shim/code/module.h"

namespace coshim::analysis {

// The program's state just after accept or accept4 has returned to it.
struct AcceptSite {
  uintptr_t return_address = 0;
  uintptr_t stack_pointer = 0;  // After the return: the return address lies just below it.
  const AcceptCaller* caller = nullptr;

  int listener = -1;
  uintptr_t peer_address = 0;  // accept's second and third arguments. Analyse before it writes to them.
  uintptr_t peer_length = 0;

  uintptr_t stack_end = 0;  // Just past the highest frame; __libc_stack_end will do.
};

// The registers and the stack pointer. The rest is left for the caller to fill in.
AcceptSite site_of(const AcceptCaller& caller);

enum class Mode : uint8_t {
  kProve,       // Stops at the first obstacle.
  kBestEffort,  // Goes on past obstacles, to find what scratch it can: not variables that outlast a client.
};

enum class Outcome : uint8_t {
  kOverlap,  // The loop carries no state.
  kHandsOn,  // A thread or an event loop takes the connection, or accept is not called again.
  kSerial,   // Verdict::reason says what is in the way. Also the outcome of kBestEffort, if anything is.
};

struct Verdict {
  static constexpr size_t kMaxScratch = 64;

  Outcome outcome = Outcome::kSerial;

  // One printable line without a full stop, such as "the variable 'visitors' may carry over from one
  // connection to the next". Empty for kOverlap.
  char reason[240] = {};

  // Memory outside the stack of which each connection needs its own copy: globals, buffers allocated
  // before the loop, and libc's result buffers (strtok, inet_ntoa, localtime and so on; some are
  // thread-local). Sorted and disjoint. It includes accept's results, when they are not on the stack.
  code::Range scratch_ranges[kMaxScratch] = {};
  size_t scratch_count = 0;

  // The loop writes no stack address at or above this one, so only the part below needs copying.
  // It is AcceptSite::stack_end when the analysis could not finish.
  uintptr_t stack_write_end = 0;

  // The signals whose handlers write memory, if the loop reads any such: a stop flag, say. It stays shared.
  uint64_t flag_signals = 0;
  // A handler may call select(). The runtime must then give it no descriptor at or above FD_SETSIZE.
  bool uses_select = false;

  uint32_t steps = 0;  // Instructions interpreted: the cost of this verdict.

  [[nodiscard]] std::span<const code::Range> scratch() const { return {scratch_ranges, scratch_count}; }
};

}  // namespace coshim::analysis
