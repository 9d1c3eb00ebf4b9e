// A context that can be resumed, and that can park until something wakes it.
//
// A wait is arm(), then making oneself known to the wakers, then park(). Events, a timer and an
// interruption race to end it:
//
//   anything -> kWaiting   by the coroutine, in arm()
//   kWaiting -> a cause    by the one waker that wins, which then queues the coroutine
//
// Invariant: each arm() is followed by exactly one park() and one queueing. The winner may queue the
// coroutine before it has left its stack, so a loop that takes it first waits for `on_cpu_` to clear.
#pragma once

#include <atomic>
#include <cstdint>

#include "core/clock.h"
#include "core/context.h"
#include "core/list.h"
#include "core/timer_heap.h"
#include "core/wait_reason.h"

namespace coshim {

class Environment;
class Loop;
class TimerQueue;

enum class Wake : uint8_t { kWaiting, kEvent, kTimeout, kInterrupt };

class Coroutine {
 public:
  explicit Coroutine(Environment& environment) : environment_(&environment) {}

  // Runs this coroutine until it suspends. `caller` is the context running now.
  void resume(Context& caller) {
    resumer_ = &caller;
    caller.switch_to(context);
  }
  // The same, and then calls after(a, b).
  void resume(Context& caller, Context::After after, void* a, void* b) {
    resumer_ = &caller;
    caller.switch_to(context, after, a, b);
  }
  // Returns to whoever resumed it, without arranging to run again.
  void suspend() { context.switch_to(*resumer_); }

  // Goes to the back of the run queue.
  void yield();
  // Goes behind everything that is ready or becomes so, as one that has had more than its share.
  void give_way();
  // Does the one or the other, by whether it is still light.
  void preempt();

  void arm() { wake_.store(Wake::kWaiting); }
  // `object` is what it waits for, for inspection: a descriptor or an address.
  // Waits are in line, since each frame that is left after a switch costs a mispredicted return.
  [[gnu::always_inline]] Wake park(WaitReason reason, uintptr_t object, Deadline deadline = {}) {
    wait_reason_ = reason;
    wait_object_ = object;
    begin_parking(deadline);
    suspend();
    const Wake cause = wake_.load(std::memory_order_relaxed);
    if (deadline.is_set() && cause != Wake::kTimeout) cancel_alarm();
    wait_reason_ = WaitReason::kNone;
    return cause;
  }

  // `from` is the loop that the caller runs on, if any. False if the coroutine was not waiting.
  bool wake(Wake cause, Loop* from);
  // Ends the current wait, and each later one until `interrupted` is cleared.
  void interrupt(Loop* from) {
    interrupted.store(true);
    wake(Wake::kInterrupt, from);
  }

  Environment& environment() const { return *environment_; }
  bool is_waiting() const { return wake_.load() == Wake::kWaiting; }
  WaitReason wait_reason() const { return wait_reason_; }
  Nanoseconds last_ran() const { return last_ran_; }

  Context context;
  Link<Coroutine> link;                   // in one run queue
  Loop* loop = nullptr;                   // the one that runs it, or last did
  std::atomic<Loop*> bound_to = nullptr;  // if set, the only loop that may run it
  std::atomic<bool> interrupted = false;

 private:
  friend class Environment;
  friend class Loop;
  friend class RunQueue;
  friend class TimerQueue;

  Nanoseconds usual_turn() const { return usual_turn_.load(std::memory_order_relaxed); }
  static constexpr int kWokenShift = 8;

  void note_woken(Nanoseconds time) { woken_at_ = time >> kWokenShift; }
  Nanoseconds time_queued(Nanoseconds time) const {
    const auto ticks = static_cast<int32_t>(static_cast<uint32_t>(time >> kWokenShift) - woken_at_);
    return ticks > 0 ? Nanoseconds{ticks} << kWokenShift : 0;
  }
  static Coroutine& owner_of(Timer& alarm);
  TimerQueue& timers() const;
  void begin_parking(Deadline deadline);
  void cancel_alarm();

  std::atomic<Wake> wake_ = Wake::kEvent;
  std::atomic<bool> on_cpu_ = false;
  WaitReason wait_reason_ = WaitReason::kNone;
  uint8_t alarm_set_ = 0;  // whose timers hold its alarm
  bool is_alarm_real_time_ = false;
  uint16_t waking_turn_us_ = 0;           // the length of its longer turns in which it wakes another
  std::atomic<uint32_t> usual_turn_ = 0;  // nanoseconds that it tends to run for
  uint32_t queued_work_ = 0;              // what that was when it joined its run queue
  int32_t credit_ = 0;                    // positive while it is light
  uint32_t woken_at_ = 0;                 // the time without its lowest and highest bits
  Context* resumer_ = nullptr;
  Environment* environment_;
  uintptr_t wait_object_ = 0;
  Nanoseconds last_ran_ = 0;
  Timer alarm_;
};

}  // namespace coshim
