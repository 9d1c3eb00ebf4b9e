// A shortcut leads from a hook straight to the handlers, past libc's wrapper and the gate.
//
// All that the wrapper adds is cancellation, and glibc installs a handler for signal 32 before its first
// pthread_cancel does anything. So shortcuts are open until then, and that sigaction waits for those in
// progress to end or to become cancellable. Invariant: no thread is kUncancellable with a request pending.
#pragma once

#include "shim/threads/scheduler/thread.h"

namespace coshim::threads {

inline constinit std::atomic<bool> shortcuts_are_open = false;

// As the runtime starts.
void open_shortcuts();
// For the first sigaction on glibc's cancellation signal.
void close_shortcuts(Thread& self);
// Before a thread in a shortcut waits where close_shortcuts cannot wake it, and after that has woken it.
void become_cancellable(Thread& self);
long end_shortcut_slowly(Thread& self, long result);

}  // namespace coshim::threads
