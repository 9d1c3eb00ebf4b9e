// A coroutine whose system calls the handlers serve. Each mode of the runtime says here what it does
// about the kernel and about signals; the handlers are the same for all.
#pragma once

#include <utility>

#include "core/coroutine.h"
#include "core/wait_queue.h"
#include "shim/syscalls/call.h"

namespace coshim {

namespace io {
struct Deferrer;
}

enum class Blocks { kRarely, kProbably };

// What a task may still do before it yields. An always-ready socket must not keep the loop to itself.
class Turn {
 public:
  static constexpr int16_t kKernelReads = 8192;

  void renew() {
    calls_left_ = kCalls;
    transfers_at_renewal_ = transfers_;
  }
  // Allows one more call.
  void extend() { calls_left_ = 1; }
  bool is_spent() const { return calls_left_ <= 0; }
  void count_call() { --calls_left_; }
  void count_transfer(bool has_moved_data) { transfers_ += has_moved_data; }
  bool has_mostly_moved_data() const {
    return static_cast<uint8_t>(transfers_ - transfers_at_renewal_) > kCalls / 2;
  }
  // When a turn has ended.
  unsigned take_transfers() { return std::exchange(transfers_, 0); }

  // How many reads of a TCP socket should wait in the kernel instead of parking: 0, or kKernelReads at first.
  int16_t kernel_reads_left = 0;
  bool may_defer = false;  // The task is a DeferringTask.

 private:
  static constexpr int16_t kCalls = 64;

  uint8_t transfers_at_renewal_ = 0;
  uint16_t transfers_ = 0;
  int16_t calls_left_ = kCalls;
};

class Task : public CallHandler, public Coroutine {
 public:
  using Coroutine::Coroutine;

  // Leaves a call to the kernel, where it may block.
  virtual long kernel_call(const Call& call, Blocks blocks = Blocks::kRarely) = 0;
  // After an interruption: whether a signal ends this wait. If not, `interrupted` must have been cleared.
  virtual bool is_signalled(WaitReason reason) = 0;
  // Whether other coroutines go on while this one blocks in kernel_call.
  virtual bool can_block_alone() const { return true; }
  // A write has returned a count although it met EPIPE, so SIGPIPE may have been raised.
  virtual void note_broken_pipe() {}

  // Whether its wait must end with -kRestartAlways, taking no data and writing nothing of the program's.
  bool must_restart() const { return interrupted.load(std::memory_order_relaxed) && wants_restart(); }

  // Its loop's, if the mode lets work be put off.
  inline io::Deferrer* deferrer() const;

  Turn turn;
  Waiter waiter;

 protected:
  ~Task() = default;
  virtual bool wants_restart() const { return false; }
};

// Apart from Task, since the other modes count every byte of theirs.
class DeferringTask : public Task {
 public:
  explicit DeferringTask(Environment& environment) : Task(environment) { turn.may_defer = true; }

  io::Deferrer* deferrer_of_loop = nullptr;

 protected:
  ~DeferringTask() = default;
};

inline io::Deferrer* Task::deferrer() const {
  return turn.may_defer ? static_cast<const DeferringTask*>(this)->deferrer_of_loop : nullptr;
}

// The task that serves this thread's hooked calls directly, if any.
inline constinit thread_local CallHandler* hooked_task [[gnu::tls_model("initial-exec")]] = nullptr;

}  // namespace coshim
