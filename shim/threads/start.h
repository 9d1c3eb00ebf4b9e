// Starting the mode in which threads are coroutines.
#pragma once

#include "shim/arch/arch.h"
#include "shim/io/signals.h"

namespace coshim::threads {

// Whether the program has turned Syscall User Dispatch on, which the kernel cannot be asked.
inline constinit std::atomic<bool> uses_user_dispatch = false;

// Makes the caller the first coroutine, or says why it cannot and leaves the process native.
// For a process whose mode is kIdle. The arguments are the ways in.
void start(GateServer* gate, Action::Handler trap);

// Lives across glibc's pthread_create, whose stack mappings the runtime then recognises.
class CreationScope {
 public:
  CreationScope() { mark(true); }
  CreationScope(const CreationScope&) = delete;
  ~CreationScope() { mark(false); }

 private:
  static void mark(bool is_creating);
};

}  // namespace coshim::threads
