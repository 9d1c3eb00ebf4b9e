#include "shim/threads/signals/cancellation.h"

#include <gnu/libc-version.h>
#include <pthread.h>

#include <cstring>

#include "shim/threads/scheduler/table.h"
#include "shim/threads/signals/resume.h"
#include "shim/threads/signals/signals.h"

namespace coshim::threads {
namespace {

bool results_outlive_cancellation = false;

}  // namespace

void open_shortcuts() {
  results_outlive_cancellation = strverscmp(gnu_get_libc_version(), "2.41") >= 0;
  shortcuts_are_open = !action_of(kCancelSignal).has_handler();
}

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

// As in libc's wrappers: from glibc 2.41 a cancelled call that has a result returns it, and before it did
// not.
long end_shortcut_slowly(Thread& self, long result) {
  const bool is_asynchronous = self.shortcut.exchange(Shortcut::kNone) == Shortcut::kCancellable;
  if (is_asynchronous && results_outlive_cancellation)
    pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, nullptr);
  result = leave_by_libc(self, result);
  if (is_asynchronous && !results_outlive_cancellation)
    pthread_setcanceltype(PTHREAD_CANCEL_DEFERRED, nullptr);
  if (result == -EINTR) pthread_testcancel();
  return result;
}

}  // namespace coshim::threads
