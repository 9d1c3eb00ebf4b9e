#include "shim/threads/scheduler/worker.h"

#include <algorithm>

#include "shim/threads/scheduler/capacity.h"
#include "shim/threads/scheduler/cpus.h"
#include "shim/threads/scheduler/pool.h"
#include "shim/threads/scheduler/recall.h"
#include "shim/threads/scheduler/table.h"

namespace coshim::threads {
namespace {

constexpr size_t kStackBytes = 64 << 10;
// Odd, so that no stack of the program's is taken for one of these.
constexpr size_t kSignalStackBytes = (128 << 10) - 24;

// A shorter turn is charged at its length. A longer one may have slept, so the kernel is asked.
constexpr Nanoseconds kLongTurn = 200 * kMicrosecond;
constexpr Nanoseconds kCpuTimeGoesStale = 10 * kMillisecond;

}  // namespace

bool Worker::prepare() {
  // A kick may have come too late for the last kernel thread that was this worker.
  kicks_ = 0;
  wants_another_kick = has_own_state = is_dismissed = must_stay = is_filtered = has_set_memory_policy = false;
  has_own_descriptors = awaits_stand_in = false;
  pinned_slot = -1;
  if (!stack) stack = Stack::map(kStackBytes);
  if (!signal_stack_) signal_stack_ = Stack::map(kSignalStackBytes);
  if (!spare_registers) spare_registers = Registers::allocate();
  if (!stack || !signal_stack_ || !spare_registers) return false;
  *reinterpret_cast<Worker**>(signal_stack_.bottom + kSignalStackBytes) = this;
  return true;
}

stack_t Worker::signal_stack() const { return {signal_stack_.bottom, 0, kSignalStackBytes}; }

Worker* Worker::owner_of(const stack_t& signal_stack) {
  if (signal_stack.ss_size != kSignalStackBytes) return nullptr;
  return *reinterpret_cast<Worker**>(static_cast<char*>(signal_stack.ss_sp) + kSignalStackBytes);
}

void Worker::work() {
  const stack_t alternate = signal_stack();
  raw::call(SYS_sigaltstack, &alternate, nullptr);
  arch::trap_foreign_calls(true);
  arch::ThreadState::reset();
  set_kernel_mask(kWorkerMask);
  cpu_time_read_at_ = 0;
  if (is_dedicated) {
    while (!is_dismissed) {
      if (Coroutine* coroutine = next_bound()) run(static_cast<Thread&>(*coroutine));
    }
    return;
  }
  for (const bool pins = settings().pin;;) {
    if (pins && has_slot() && pinned_slot != slot()) pin_to_slot(*this);
    if (Coroutine* coroutine = next()) {
      run(static_cast<Thread&>(*coroutine));
    } else if (!has_slot() && !pool::wait_for_slot(*this)) {
      return;
    }
  }
}

void Worker::run(Thread& thread) {
  if (thread.id == table.process_id() && !is_dedicated) cpus::follow_main_affinity(thread, *this);
  // It was given a kernel thread of its own while it stood in a queue.
  if (thread.bound_to.load(std::memory_order_relaxed) && !is_dedicated) [[unlikely]]
    return environment().schedule(thread, this);
  if (turn_began() - cpu_time_read_at_ > kCpuTimeGoesStale) {
    cpu_time_charged_ = kernel_cpu_time();
    cpu_time_read_at_ = turn_began();
  }
  begin_turn(thread);
  lone_reader_.begin_turn(thread, turn_began(), counts.sleeps.get());
  thread.turn.renew();
  thread.deferrer_of_loop = &deferrer;
  should_preempt.store(false, std::memory_order_relaxed);
  is_recalled_.store(false, std::memory_order_relaxed);
  current_id_.store(thread.id, std::memory_order_relaxed);
  // Ordered before the thread's look at its flags: a sender that misses it here is seen there.
  current_.store(&thread);
  thread.processor.load(thread.thread_pointer);
  enter(thread);
  thread.processor.unload();
  deferrer.burst.end();
  // With another thread pointer it cannot have come by a hook or the gate.
  if (thread.registers || thread.changes_thread_pointer) [[unlikely]] {
    if (std::exchange(thread.thread_pointer, arch::thread_pointer()) != arch::thread_pointer())
      thread.changes_thread_pointer = true;
  }
  current_.store(nullptr, std::memory_order_release);
  lone_reader_.end_turn(thread);
  charge(thread);
  const unsigned new_transfers = thread.turn.take_transfers();
  transfers.add(new_transfers);
  if (transfers.get() % Capacity::kTransfersPerReminder < new_transfers) [[unlikely]]
    Capacity::remind_monitor(turn_began());
  futex_waits.add(thread.wait_reason() == WaitReason::kFutex);
  if (!thread.has_exited) return release(thread);
  if (is_dedicated) is_dismissed = true;
  upcalls.reap_thread(thread, *this);
}

void Worker::charge(Thread& thread) {
  const Nanoseconds length = end_turn(thread);
  const Nanoseconds used = cpu_time_of_turn(length);
  thread.cpu_time += used;
  cpu_time_charged_ += used;
  if (length >= kLongTurn) cpu_time_read_at_ = 0;
  if (used < kLongTurn || !has_slot()) return;
  note_computing(used);
  long_turns_ns.add(used);
}

Nanoseconds Worker::cpu_time_of_turn(Nanoseconds length) const {
  return length < kLongTurn ? length
                            : std::clamp<Nanoseconds>(kernel_cpu_time() - cpu_time_charged_, 0, length);
}

Nanoseconds Worker::kernel_cpu_time() const {
  constexpr unsigned kSchedulerClockOfThread = 6;
  timespec time{};
  raw::call(SYS_clock_gettime,
            static_cast<clockid_t>(~static_cast<unsigned>(id()) << 3 | kSchedulerClockOfThread), &time);
  return to_nanoseconds(time);
}

bool Worker::may_be_asleep() const { return calling_.load() && !hardly_ever_sleeps(call_number_); }

void Worker::wait_for_kicks() {
  while (kicks_.load() != 0) raw::call(SYS_sched_yield);
}

void Worker::hand_off() {
  quick_calls_ = 0;
  if (has_slot()) pool::hand_off(*this);
}

bool Worker::kick(const Thread* thread, bool even_in_call) {
  ++kicks_;
  const void* caller = calling_.load();
  const bool may_kick = even_in_call || !caller || caller == thread;
  const auto send = [&](int signal) { return raw::call(SYS_tgkill, table.process_id(), id(), signal); };
  const long result = may_kick ? send(kKickSignal) : -EBUSY;
  if (result == 0 || (result == -EAGAIN && !awaits_stand_in.exchange(true) && send(kKickStandIn) == 0))
    return true;
  --kicks_;
  return result == -EAGAIN;
}

bool Worker::recall() {
  const Guard guard(table.lock);
  Thread* thread = table.find(current_id());
  if (!thread || thread != current()) return false;
  should_preempt = true;
  // Counted as a kick, which keeps it from beginning another call. The one in hand may end, and free its
  // Call.
  ++kicks_;
  const void* caller = calling_.load();
  Call call;
  const bool abandons = caller == thread && copy_in(call, call_.load()) && can_be_recalled(call);
  if (abandons) thread->interrupted = is_recalled_ = true;
  const bool is_kicked = (abandons || !caller) && kick(abandons ? thread : nullptr);
  --kicks_;
  return is_kicked;
}

}  // namespace coshim::threads
