// Which hooks have a shortcut to the handlers when threads are coroutines. The library has none.
#pragma once

#include <string_view>

#include "shim/syscalls/call.h"
#include "shim/syscalls/table.h"

#ifdef COSHIM_PRELOAD
#include "shim/entry/shortcut.h"
#endif

namespace coshim::hooks {

inline constexpr long kNoShortcut = -1;

// The system call whose arguments begin with the function's own, for the busiest functions.
consteval long call_behind(std::string_view function) {
  if (function == "recv") function = "recvfrom";
  if (function == "send") function = "sendto";
#define CALL(name, ...) \
  if (syscalls::has(nr::name, syscalls::kShortcut) && function == #name) return nr::name;
#include "shim/syscalls/table.inc"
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
