// One system call of the program's. Handlers answer with a value or -errno, as the kernel does.
#pragma once

#include <linux/futex.h>

#include <cerrno>
#include <cstddef>
#include <type_traits>

#include "asm/syscall.h"
#include "asm/user_copy.h"
#include "shim/syscalls/result.h"

namespace coshim {

struct Call {
  long number = 0;
  long arguments[6] = {};

  template <class... Arguments>
  static Call of(long number, Arguments... arguments) {
    return {number, {raw::word(arguments)...}};
  }

  template <class T>
  T get(int index) const {
    if constexpr (std::is_pointer_v<T>) {
      return reinterpret_cast<T>(arguments[index]);
    } else {
      return static_cast<T>(arguments[index]);
    }
  }

  template <class T>
  Call with(int index, T value) const {
    Call changed = *this;
    changed.arguments[index] = raw::word(value);
    return changed;
  }

  // Only for calls that cannot block.
  long make() const {
    return coshim_program_syscall(arguments[0], arguments[1], arguments[2], arguments[3], arguments[4],
                                  arguments[5], number);
  }
};

// Serves calls that come through the exported hooks. Never returns a restart code.
class CallHandler {
 public:
  virtual long serve(const Call& call) = 0;

 protected:
  ~CallHandler() = default;
};

// The program's memory. False means EFAULT.
template <class T>
[[nodiscard]] bool copy_in(T& to, const void* from) {
  return from && coshim_user_copy(&to, from, sizeof to);
}

template <class T>
[[nodiscard]] bool copy_out(void* to, const T& from) {
  return to && coshim_user_copy(to, &from, sizeof from);
}

// For an aligned word, which it leaves as it is even if another thread is changing it.
inline bool is_writable(const volatile void* word) {
  const int nobody_waits_here = 0;
  return raw::call(SYS_futex, &nobody_waits_here, FUTEX_WAKE_OP_PRIVATE, 0, 0, word,
                   FUTEX_OP(FUTEX_OP_OR, 0, FUTEX_OP_CMP_EQ, -1)) != -EFAULT;
}

// Stores a call's optional result. Returns 0 or -EFAULT.
template <class T>
long report(void* to, const T& from) {
  return !to || copy_out(to, from) ? 0 : -EFAULT;
}

}  // namespace coshim
