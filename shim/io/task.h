// A coroutine whose system calls the handlers serve. Each mode of the runtime says here what it does
// about the kernel and about signals; the handlers are the same for all.
#pragma once

#include "core/coroutine.h"
#include "core/wait_queue.h"
#include "shim/io/call.h"

namespace coshim {

enum class Blocks { kRarely, kProbably };

class Task : public CallHandler, public Coroutine {
 public:
  using Coroutine::Coroutine;

  // Leaves a call to the kernel, where it may block.
  virtual long kernel_call(const Call& call, Blocks blocks = Blocks::kRarely) = 0;
  // After an interruption: whether a signal ends this wait. If not, `interrupted` must have been cleared.
  virtual bool is_signalled(WaitReason reason) = 0;
  // Whether other coroutines go on while this one blocks in kernel_call.
  virtual bool can_block_alone() const { return true; }

  // An always-ready socket must not keep the loop to itself.
  static constexpr int kCallsPerTurn = 64;
  int16_t calls_left = kCallsPerTurn;
  // How many of those have moved data. A turn in which most do may go on, or event loops would be dearer.
  uint8_t transfers = 0;
  // How many of its next reads of a TCP socket should wait in the kernel instead of parking.
  static constexpr int16_t kKernelReads = 8192;
  int16_t kernel_reads_left = 0;

  // A write has returned a count although it met EPIPE, so SIGPIPE may have been raised.
  bool met_broken_pipe = false;

  // Its wait must end with -kRestartAlways, taking no data and writing nothing to the program's memory.
  bool is_recalled = false;

  Waiter waiter;

 protected:
  ~Task() = default;
};

}  // namespace coshim
