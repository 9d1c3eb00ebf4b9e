// The one kernel thread that runs none of the program. It receives the process's signals, sees that no
// turn holds a loop for long, and starts and retires workers. It ticks only while something is amiss.
//
// It begins on the process's first kernel thread, which outsiders take for the main thread: what it
// does there on the main thread's behalf, such as exec, has the effect that it has natively.
#pragma once

#include "core/clock.h"
#include "shim/io/signals.h"
#include "shim/threads/scheduler/worker.h"

namespace coshim::threads::monitor {

// Opens its descriptors. Returns 0 or -errno.
long prepare();
void abandon();
// Turns the caller into the main coroutine and its kernel thread into the monitor. Returns on a loop.
void take_over_from(Thread& main);
pid_t id();

// Makes it look at everything now. Safe in a signal handler.
void wake();
// Makes it look at everything by then.
void wake_by(Nanoseconds time);
// From loops, as Environment::Owner describes.
void note_busy(Nanoseconds time);
void note_idle(Nanoseconds time);

// Which of the process's pending signals wake it.
void watch_signals(SignalSet signals);

// Runs a function on the monitor while the caller's kernel thread waits. The caller must hold no lock.
long run(long (*function)(void*), void* argument);

template <class Function>
long run(Function function) {
  return run([](void* argument) -> long { return (*static_cast<Function*>(argument))(); }, &function);
}

// Whose kernel state a new monitor inherits.
enum class Parent : uint8_t { kMonitor, kCaller };
// Moves the monitor to a new kernel thread and makes a dedicated worker of the first. Null on failure.
Worker* vacate_first_thread(Parent parent = Parent::kMonitor);
// Ends its kernel thread, which must not be the first.
void end();

}  // namespace coshim::threads::monitor
