#include "shim/threads/shortcut.h"

#include <pthread.h>

namespace coshim::threads {

void close_shortcuts(Thread& self) {
  shortcuts_are_open = false;
  for (bool any = true; any;) {
    any = false;
    {
      const Guard guard(table.lock);
      table.find_if([&](Thread& thread) {
        if (thread.shortcut != Shortcut::kUncancellable) return false;
        any = true;
        thread.wake(Wake::kInterrupt, self.loop);
        return false;
      });
    }
    if (any) self.give_way();
  }
}

void become_cancellable(Thread& self) {
  int before = 0;
  pthread_setcanceltype(PTHREAD_CANCEL_ASYNCHRONOUS, &before);
  self.shortcut = before == PTHREAD_CANCEL_DEFERRED ? Shortcut::kCancellable : Shortcut::kNone;
}

// Cancellation is deferred again before any handler runs, so a call that has moved data returns it.
long end_shortcut_slowly(Thread& self, long result) {
  if (self.shortcut.exchange(Shortcut::kNone) == Shortcut::kCancellable)
    pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, nullptr);
  result = leave_by_libc(self, result);
  if (result == -EINTR) pthread_testcancel();
  return result;
}

}  // namespace coshim::threads
