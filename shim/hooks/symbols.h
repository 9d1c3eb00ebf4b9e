// A program that names libc itself, as ctypes, JNA and RTLD_DEEPBIND do, gets past the hooks. For those that
// right answers depend on, libc's own table of symbols is made to lead to the hook.
#pragma once

#include <span>

namespace coshim::hooks {

struct Hooked {
  const char* name;
  void* next;  // what the hook calls. Nothing changes unless that is libc's, as another preload might call
               // back.
};

// The process must have one thread.
void redirect_libc_symbols(std::span<const Hooked> functions);

}  // namespace coshim::hooks
