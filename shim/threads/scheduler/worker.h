// A kernel thread that runs the program's threads: Go's M. The slot that lets it be a loop is Go's P.
//
//   in a slot  -> handed off   by pool::hand_off, when its turn is going to last
//   handed off -> spare        by itself when that turn ends, unless it is wanted in a slot at once
//   spare      -> in a slot    by pool::fill_slot;  -> dismissed by the monitor, after 2 s
//   dedicated  -> dismissed    when its one thread ends. It never has a slot
//
// It blocks every signal but faults and the kick, by which others interrupt what it runs. A kick
// must never cut short a kernel call that it was not meant for. So a sender counts itself in and then
// looks at `calling_`, while the worker sets `calling_` and then waits for the count to fall to zero.
#pragma once

#include <atomic>

#include "core/stack.h"
#include "shim/io/catch_up.h"
#include "shim/status/status.h"
#include "shim/threads/scheduler/call_history.h"
#include "shim/threads/scheduler/lone_reader.h"
#include "shim/threads/scheduler/thread.h"

namespace coshim::threads {

// What the scheduler needs of the folders above it. Set as the mode starts.
inline constinit struct Upcalls {
  void (*reap_thread)(Thread& thread, Worker& worker) = nullptr;
  void (*route_signals)(Loop* from) = nullptr;
  bool (*has_held_signals)() = nullptr;
  Nanoseconds (*look_around)(Nanoseconds time) = nullptr;  // on the monitor; says when to call again
} upcalls;

// At RLIMIT_SIGPENDING only a standard signal can be sent. A fault that merges with this one happens again.
inline constexpr int kKickStandIn = SIGILL;

// Something that each kernel thread must do itself, whatever it is in the middle of.
struct CrossCall {
  void (*run)(CrossCall& self);
  std::atomic<uint32_t> outstanding = 0;  // `run` counts it down
};

class Worker : public CountedLoop {
 public:
  using CountedLoop::CountedLoop;

  // The worker whose signal stack this is, if it is one's.
  static Worker* owner_of(const stack_t& signal_stack);

  // Before each kernel thread becomes it. False when memory has run out.
  bool prepare();
  stack_t signal_stack() const;
  // Makes the calling kernel thread this worker. Returns when it has been dismissed.
  void work();

  [[gnu::always_inline]] long make_call(Thread& self, const Call& call, Blocks blocks) {
    // A thread that was handed off goes back to the loops once its calls have stopped sleeping.
    constexpr uint32_t kCallsBeforeRejoining = 1024;
    CallObserver observer(call, !is_dedicated && blocks == Blocks::kRarely, random_);
    if (blocks == Blocks::kProbably || observer.expects_sleep()) {
      hand_off();
    } else if (!has_slot() && !is_dedicated && ++quick_calls_ % kCallsBeforeRejoining == 0) {
      should_preempt = true;
    }
    call_.store(&call, std::memory_order_relaxed);
    first_argument_.store(call.arguments[0], std::memory_order_relaxed);
    begin_call(&self, call.number);
    const long result = arch::stoppable_call(&call, self.interrupted, -kRestartAlways);
    end_call();
    if (result == -EINTR && is_recalled_) [[unlikely]]
      return -kRestartUnlessHandled;
    return result;
  }
  // Brackets a kernel call that no kick may interrupt.
  void begin_quiet_call() { begin_call(this, SYS_clone); }
  void end_call() { calling_.store(nullptr, std::memory_order_release); }
  // Whether it is in a kernel call in which it may well be asleep.
  bool may_be_asleep() const;
  bool is_in_call() const { return calling_.load() != nullptr; }
  long call_number() const { return call_number_; }
  // A hint for other threads: its first argument may belong to an earlier call.
  Call call_in_hand() const {
    return Call::of(call_number(), first_argument_.load(std::memory_order_relaxed));
  }

  // Interrupts the worker unless it is in a kernel call, other than one of `thread`'s.
  bool kick(const Thread* thread = nullptr, bool even_in_call = false);
  // For one that has been handed off: has its thread give way soon. A call that is blocked is interrupted,
  // to go on in the thread's next turn. False if that would change the call's outcome.
  bool recall();
  bool is_being_kicked() const { return kicks_.load() != 0; }
  bool is_recalled() const { return is_recalled_.load(std::memory_order_relaxed); }
  void note_kick_arrived() { --kicks_; }

  Thread* current() const { return current_.load(); }
  // Of the thread that it runs or last ran. Unlike current(), any thread may follow this up.
  pid_t current_id() const { return current_id_.load(std::memory_order_relaxed); }
  pid_t id() const { return kernel_id.load(); }
  Nanoseconds kernel_cpu_time() const;
  // Of the turn in hand.
  Nanoseconds cpu_time_of_turn(Nanoseconds length) const;

  std::atomic<pid_t> kernel_id = 0;  // the kernel clears it when the thread ends
  Stack stack;
  std::atomic<bool> should_preempt = false;
  std::atomic<bool> wants_another_kick = false;
  std::atomic<bool> awaits_stand_in = false;
  std::atomic<CrossCall*> cross_call = nullptr;  // for the kick's handler to run
  Registers* spare_registers = nullptr;
  io::Deferrer deferrer;
  Count transfers;  // reads and writes that have moved data
  Count futex_waits;
  Count long_turns_ns;

  // The pool's.
  Link<Worker> link;
  Doorbell doorbell;
  Nanoseconds spare_since = 0;
  std::atomic<bool> is_dedicated = false;
  std::atomic<bool> has_own_state = false;  // which threads that it starts must inherit
  std::atomic<bool> is_lent = false;        // dedicated only for now; changes under the table's lock
  std::atomic<bool> is_dismissed = false;
  bool has_set_memory_policy = false;
  bool has_own_descriptors = false;
  bool is_filtered = false;  // by seccomp
  bool must_stay = false;    // it has forked, and its end would be seen, as by PR_SET_PDEATHSIG in a child
  int pinned_slot = -1;

 private:
  void hand_off();
  void begin_call(const void* caller, long number) {
    call_number_.store(number, std::memory_order_relaxed);
    calling_.store(caller);
    if (kicks_.load() != 0) [[unlikely]]
      wait_for_kicks();
  }
  void wait_for_kicks();
  [[gnu::always_inline]] inline void run(Thread& thread);
  inline void charge(Thread& thread);

  std::atomic<Thread*> current_ = nullptr;
  std::atomic<pid_t> current_id_ = 0;
  std::atomic<const void*> calling_ = nullptr;
  std::atomic<const Call*> call_ = nullptr;
  std::atomic<bool> is_recalled_ = false;  // in this turn
  std::atomic<long> call_number_ = 0;
  std::atomic<long> first_argument_ = 0;
  std::atomic<unsigned> kicks_ = 0;
  uint32_t random_ = 0;
  uint32_t quick_calls_ = 0;
  LoneReader lone_reader_;
  Stack signal_stack_;
  Nanoseconds cpu_time_charged_ = 0;  // the kernel's figure at cpu_time_read_at_, and the turns since
  Nanoseconds cpu_time_read_at_ = 0;
};

inline Worker& Thread::worker() const { return static_cast<Worker&>(*loop); }

}  // namespace coshim::threads
