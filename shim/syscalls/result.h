// What a handler may answer besides a value or -errno. These are negated too, and the program never sees one.
#pragma once

namespace coshim {

enum InternalResult : long {
  // The kernel's own codes for a call that a signal cut short.
  kRestartIfAllowed = 512,  // EINTR, unless the handler has SA_RESTART
  kRestartAlways,           // the call has not begun
  kRestartUnlessHandled,    // EINTR if a handler runs

  // Above the codes that leak from the kernel, such as ENOTSUPP.
  kCannotWait = 600,  // epoll cannot wait for it, so the kernel must
  kTryLater,          // from a task that must not block: the call is worth making again
  kNeedsRegisters,    // the gate cannot serve it, so it must come again as a trap
  kDeclined,          // it is to be made where it stands, with nothing of the runtime's on the stack
};

inline bool is_restart(long result) {
  return result <= -kRestartIfAllowed && result >= -kRestartUnlessHandled;
}

}  // namespace coshim
