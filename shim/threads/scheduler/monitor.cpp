#include "shim/threads/scheduler/monitor.h"

#include <poll.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>

#include <algorithm>

#include "core/memory.h"
#include "core/timer_queue.h"
#include "shim/threads/scheduler/capacity.h"
#include "shim/threads/scheduler/fairness.h"
#include "shim/threads/scheduler/pool.h"
#include "shim/threads/scheduler/stacks.h"
#include "shim/threads/scheduler/table.h"

namespace coshim::threads::monitor {
namespace {

constexpr size_t kStackBytes = 128 << 10;

// Waking the monitor costs a busy loop far more than setting a timer does. So while all is well the
// monitor sleeps behind an alarm, which the loops put off as they make progress.
constexpr Nanoseconds kAlarmAfter = 2 * Fairness::kTick;
// Some things show only from outside, such as a need for another loop, so it does look now and then.
constexpr Nanoseconds kLookEvery = 10 * Fairness::kTick;
// A loop that runs out of work stops the alarm, unless its last pause was shorter than this.
constexpr Nanoseconds kLongPause = Fairness::kTick;

enum : uint32_t { kSignals = 1, kAlarm = 2 };

//   kTicking  -> kAlarmSet or kDormant   by the monitor, when all is well and a loop has work, or none has
//   kAlarmSet -> kTicking                by the monitor, when the alarm rings
//   kAlarmSet -> kDormant, and back      by the last loop to fall idle, and by the first to get work
// All under state_lock.
enum class State : uint8_t { kTicking, kDormant, kAlarmSet };

struct Request {
  long (*function)(void*);
  void* argument;
  long result = 0;
};

struct Monitor {
  std::atomic<pid_t> id = 0;
  Stack stack;
  PrivateFd sources;  // an epoll set, which keeps to the two below if their numbers change
  PrivateFd signals;
  KernelTimer alarm;
  std::atomic<bool> is_woken = false;
  std::atomic<Nanoseconds> due = kNever;  // when it will wake by itself

  Lock state_lock;
  std::atomic<State> state = State::kTicking;
  std::atomic<Nanoseconds> alarm_time = 0;
  std::atomic<Nanoseconds> idle_since = 0;
  std::atomic<bool> may_stop_alarm = false;
  Nanoseconds look_at = 0;

  Lock request_lock;
  std::atomic<Request*> request = nullptr;
  Doorbell answered;
  Lock moving_lock;  // before request_lock
  Doorbell moved;
  Worker* successor = nullptr;  // what the first kernel thread is about to become
};

// Never destroyed, since the program's exit handlers still need it.
COSHIM_PER_PROCESS Monitor* monitor = nullptr;

void set_alarm(Nanoseconds time) {
  monitor->alarm.set(time);
  if (monitor->is_woken) monitor->alarm.set(0);
}

// These three need state_lock.

void start_alarm(Nanoseconds time) {
  monitor->state = State::kAlarmSet;
  monitor->look_at = time + kLookEvery;
  set_alarm(monitor->alarm_time = time + kAlarmAfter);
}

// False if a loop has work. Pairs with note_busy, which a loop calls after it has stopped being idle.
bool try_to_fall_dormant() {
  const State before = monitor->state.exchange(State::kDormant);
  if (!pool::environment().are_all_loops_idle()) monitor->state = before;
  return monitor->state == State::kDormant;
}

// The alarm stays as it is if some other loop is making no progress.
void put_alarm_off(Nanoseconds time) {
  Nanoseconds oldest = time;
  for (const Slot& slot : pool::environment().slots()) {
    if (const Loop* loop = slot.loop.load(); loop && !loop->is_idle())
      oldest = std::min(oldest, loop->turn_began());
  }
  const Nanoseconds later = oldest + kAlarmAfter;
  if (later - monitor->alarm_time > Fairness::kTick / 2 && later < monitor->look_at)
    set_alarm(monitor->alarm_time = later);
}

long add_source(const PrivateFd& fd, uint32_t source) {
  epoll_event event = {EPOLLIN, {.u32 = source}};
  return raw::call(SYS_epoll_ctl, monitor->sources.number(), EPOLL_CTL_ADD, fd.number(), &event);
}

long wait_for_events(std::span<epoll_event> events, Nanoseconds at_most) {
  const timespec timeout = to_timespec(at_most);
  return monitor->sources.use([&](int fd) {
    return raw::call(SYS_epoll_pwait2, fd, events.data(), events.size(),
                     at_most == kNever ? nullptr : &timeout, nullptr, 0);
  });
}

uint32_t wait_for_sources(Nanoseconds at_most) {
  epoll_event events[2] = {};
  wait_for_events(events, at_most);
  return events[0].data.u32 | events[1].data.u32;
}

// Returns early if the monitor has something else to do.
bool await_loop_event(Nanoseconds at_most) {
  pollfd entries[] = {{pool::environment().poller().number(), POLLIN, 0},
                      {monitor->sources.number(), POLLIN, 0}};
  timespec timeout = to_timespec(at_most);
  return raw::call(SYS_ppoll, entries, std::size(entries), &timeout, nullptr, 0) > 0 &&
         entries[0].revents != 0;
}

void sleep_until(Nanoseconds time, Fairness& fairness) {
  const Nanoseconds watch_from = monitor->state == State::kTicking ? fairness.watch_events_from() : kNever;
  const bool watches = watch_from <= now();
  monitor->due = time = watches ? time : std::min(time, watch_from);
  if (watches) {
    if (await_loop_event(Deadline{time}.remaining())) fairness.preempt_for_event(now());
    time = 0;
  }
  const uint32_t ready = wait_for_sources(Deadline{time}.remaining());
  monitor->due = kNever;
  if (ready & kAlarm) {
    const Guard guard(monitor->state_lock);
    monitor->alarm.set(kNever);
    if (monitor->state == State::kAlarmSet) monitor->state = State::kTicking;
  }
  const bool is_woken = monitor->is_woken.exchange(false);
  if ((ready & kSignals) || (is_woken && upcalls.has_held_signals())) upcalls.route_signals(nullptr);
}

// Returns the worker that this kernel thread must become, once another has taken its place.
Worker* run_monitor() {
  Capacity capacity;
  for (Fairness fairness;;) {
    if (Request* request = monitor->request.exchange(nullptr)) {
      request->result = request->function(request->argument);
      Worker* successor = std::exchange(monitor->successor, nullptr);
      monitor->answered.ring();
      if (successor) return successor;
    }
    const Nanoseconds time = now();
    Nanoseconds next = capacity.adjust(time);
    next = std::min(next, fairness.repeat_missed_kicks(time));
    if (monitor->state == State::kTicking) {
      const Nanoseconds tick = fairness.check(time);
      if (fairness.is_calm()) {
        const Guard guard(monitor->state_lock);
        if (!try_to_fall_dormant()) start_alarm(time);
      } else {
        next = std::min(next, tick);
      }
    }
    sleep_until(std::min({next, pool::adjust_workers(time), trim_stacks(time), upcalls.look_around(time)}),
                fairness);
  }
}

[[noreturn]] void run_on_first_thread(void* main) {
  pool::environment().schedule(*static_cast<Thread*>(main), nullptr);
  run_monitor()->work();
  pool::end_kernel_thread();
}

[[noreturn]] void run_on_new_thread(void* moved) {
  static_cast<Doorbell*>(moved)->wait();
  run_monitor();
  pool::end_kernel_thread();
}

}  // namespace

long prepare() {
  monitor = create<Monitor>();
  if (!monitor) return -ENOMEM;
  monitor->id = table.process_id();
  monitor->stack = Stack::map(kStackBytes);
  if (!monitor->stack) return -ENOMEM;
  const SignalSet all = kRoutedSignals;
  if (const long error = monitor->signals.adopt(raw::call(SYS_signalfd4, -1, &all, sizeof all, SFD_CLOEXEC)))
    return error;
  if (const long error = monitor->alarm.open(CLOCK_MONOTONIC)) return error;
  if (const long error = monitor->sources.adopt(raw::call(SYS_epoll_create1, EPOLL_CLOEXEC))) return error;
  // A container's filter may not know this call.
  epoll_event event{};
  if (const long error = wait_for_events({&event, 1}, 0)) return error;
  if (const long error = add_source(monitor->signals, kSignals)) return error;
  return add_source(monitor->alarm.fd(), kAlarm);
}

void abandon() {
  if (!monitor) return;
  monitor->stack.unmap();
  destroy(std::exchange(monitor, nullptr));
}

void take_over_from(Thread& main) {
  Context context;
  context.start_on(monitor->stack.top, run_on_first_thread, &main);
  main.context.switch_to(context);
}

pid_t id() { return monitor->id; }

void wake() {
  monitor->is_woken = true;
  monitor->alarm.set(0);
}

void wake_by(Nanoseconds time) {
  if (monitor->due > time) wake();
}

void note_busy(Nanoseconds time) {
  const State state = monitor->state;
  if (state == State::kTicking) return;
  const Nanoseconds idle_since = monitor->idle_since.load(std::memory_order_relaxed);
  if (idle_since != 0) {
    monitor->may_stop_alarm.store(time - idle_since > kLongPause, std::memory_order_relaxed);
    monitor->idle_since.store(0, std::memory_order_relaxed);
  }
  if (state == State::kAlarmSet &&
      monitor->alarm_time.load(std::memory_order_relaxed) - time > Fairness::kTick / 2)
    return;
  const Guard guard(monitor->state_lock);
  if (monitor->state == State::kDormant) {
    start_alarm(time);
  } else if (monitor->state == State::kAlarmSet) {
    put_alarm_off(time);
  }
}

void note_idle(Nanoseconds time) {
  monitor->idle_since.store(time, std::memory_order_relaxed);
  if (!monitor->may_stop_alarm.load(std::memory_order_relaxed)) return;
  const Guard guard(monitor->state_lock);
  if (monitor->state == State::kAlarmSet && try_to_fall_dormant()) set_alarm(kNever);
}

void watch_signals(SignalSet signals) {
  monitor->signals.use([&](int fd) { return raw::call(SYS_signalfd4, fd, &signals, sizeof signals, 0); });
}

long run(long (*function)(void*), void* argument) {
  Request request = {function, argument};
  const Guard guard(monitor->request_lock);
  monitor->request = &request;
  wake();
  monitor->answered.wait();
  return request.result;
}

void end() {
  Request request = {[](void*) -> long { pool::end_kernel_thread(); }, nullptr};
  monitor->request = &request;
  wake();
  while (monitor->id != 0) raw::call(SYS_sched_yield);
}

Worker* vacate_first_thread(Parent parent) {
  const Guard guard(monitor->moving_lock);
  if (monitor->id != table.process_id()) return nullptr;
  Stack stack;
  Worker* worker = nullptr;
  run([&] { return (stack = Stack::map(kStackBytes)) && (worker = pool::make_dedicated()); });
  const auto start = [&] {
    const SignalSet mask = set_kernel_mask(kAllSignals);
    const long result = pool::start_kernel_thread(stack.top, monitor->id, run_on_new_thread, &monitor->moved);
    set_kernel_mask(mask);
    return result;
  };
  if (!worker || (parent == Parent::kCaller ? start() : run(start)) < 0) return nullptr;
  run([&] {
    worker->kernel_id = table.process_id();
    monitor->successor = worker;
    return 0;
  });
  monitor->moved.ring();
  return worker;
}

}  // namespace coshim::threads::monitor
