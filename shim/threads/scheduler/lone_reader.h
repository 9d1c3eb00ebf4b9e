// With one busy connection there is nothing to batch, and parking adds a system call and a trip through
// the scheduler, with cold caches, to every request. So a thread that has its loop to itself is allowed to
// wait in the kernel, as natively, while another kernel thread minds the loop.
#pragma once

#include "shim/threads/scheduler/thread.h"

namespace coshim::threads {

// Each worker has one.
class LoneReader {
 public:
  // `time` is the turn's start, and `sleeps` how often the loop has slept.
  void begin_turn(Thread& thread, Nanoseconds time, uint64_t sleeps) {
    const bool continues = &thread == last_ && sleeps == sleeps_ + 1 &&
                           thread.wait_reason() == WaitReason::kRead &&
                           time - thread.last_ran() < kLongestPause;
    last_ = &thread;
    sleeps_ = sleeps;
    streak_ = continues ? streak_ + 1 : 0;
    if (streak_ != kStreak) return;
    streak_ = 0;
    has_place_ = !process.has_lone_reader.exchange(true);
    if (has_place_) thread.turn.kernel_reads_left = Turn::kKernelReads;
  }

  void end_turn(Thread& thread) {
    if (!has_place_) return;
    thread.turn.kernel_reads_left = 0;
    process.has_lone_reader = has_place_ = false;
  }

 private:
  static constexpr int kStreak = 128;
  static constexpr Nanoseconds kLongestPause = 10 * kMillisecond;

  const Thread* last_ = nullptr;
  uint64_t sleeps_ = 0;
  int streak_ = 0;
  bool has_place_ = false;
};

}  // namespace coshim::threads
