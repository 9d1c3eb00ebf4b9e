// Which hooks have a shortcut to the handlers when threads are coroutines. The library has none.
#pragma once

#include <string_view>

#include "shim/io/call.h"

#ifdef COSHIM_PRELOAD
#include "shim/threads/shortcut.h"
#endif

namespace coshim::hooks {

inline constexpr long kNoShortcut = -1;

// The system call whose arguments begin with the function's own, for the busiest functions.
constexpr long call_behind([[maybe_unused]] std::string_view function) {
#ifdef COSHIM_PRELOAD
  if (function == "read") return SYS_read;
  if (function == "readv") return SYS_readv;
  if (function == "recv" || function == "recvfrom") return SYS_recvfrom;
  if (function == "recvmsg") return SYS_recvmsg;
  if (function == "write") return SYS_write;
  if (function == "writev") return SYS_writev;
  if (function == "send" || function == "sendto") return SYS_sendto;
  if (function == "sendmsg") return SYS_sendmsg;
  if (function == "poll") return SYS_poll;
#endif
  return kNoShortcut;
}

template <long kNumber>
struct Shortcut {
  // Returns -kRestartAlways if the call must go through libc.
  template <class... Arguments>
  [[gnu::always_inline]] static long take([[maybe_unused]] Arguments... arguments) {
#ifdef COSHIM_PRELOAD
    if constexpr (kNumber != kNoShortcut) return threads::take_shortcut(Call::of(kNumber, arguments...));
#endif
    return -kRestartAlways;
  }
};

}  // namespace coshim::hooks
