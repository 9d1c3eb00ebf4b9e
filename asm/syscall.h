// The way into the kernel that bypasses libc, and so its hooks, its errno and its thread pointer.
#pragma once

#include <sys/syscall.h>

#include <cstddef>
#include <type_traits>

#include "asm/new_syscalls.h"
#ifdef __x86_64__
#include "asm/x86_64/instructions.h"
#endif

extern "C" [[gnu::visibility("hidden")]] long coshim_syscall(long, long, long, long, long, long, long number);
// For a call that is the program's own, and so must meet its seccomp filter as it would natively.
#ifdef __x86_64__
extern "C" [[gnu::visibility("hidden")]] decltype(coshim_syscall) coshim_program_syscall;
#else
inline constexpr auto& coshim_program_syscall = coshim_syscall;
#endif

namespace coshim::raw {

template <class T>
long word(T value) {
  if constexpr (std::is_null_pointer_v<T>) {
    return 0;
  } else if constexpr (std::is_pointer_v<T>) {
    return reinterpret_cast<long>(value);
  } else {
    return static_cast<long>(value);
  }
}

// Returns the kernel's value, which is -errno on failure.
template <class... Arguments>
long call(long number, Arguments... arguments) {
  const long words[6] = {word(arguments)...};
  return coshim_syscall(words[0], words[1], words[2], words[3], words[4], words[5], number);
}

// The same, for reads and writes. The kernel leaves the processor unable to predict returns, so each frame
// that is spared counts. Such a call is never on the runtime's seccomp allow-list.
template <class... Arguments>
long call_in_line(long number, Arguments... arguments) {
#ifdef __x86_64__
  return x86_64::system_call(number, {word(arguments)...});
#else
  return call(number, arguments...);
#endif
}

// For each round of a spin, so that it takes less from the core's other hardware thread.
inline void pause() {
#ifdef __aarch64__
  asm volatile("yield");
#else
  __builtin_ia32_pause();
#endif
}

// For calls whose good results may look negative, such as addresses.
inline bool failed(long result) { return static_cast<unsigned long>(result) > -4096UL; }

}  // namespace coshim::raw
