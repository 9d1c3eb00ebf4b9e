// kernel_thread.h: what a kernel thread of another process is doing at this moment.
#pragma once

#include <sys/user.h>

#include <functional>
#include <optional>

#include "launcher/inspect/process.h"

namespace coshim::inspect {

// A system call that a thread sleeps in.
struct BlockedCall {
  long number = 0;
  uintptr_t first_argument = 0;
  uintptr_t stack_pointer = 0;
  uintptr_t instruction_pointer = 0;

  std::string name() const;
  bool is_on_descriptor() const;
  // Whether Linux carries on with it unnoticed after a stop.
  bool survives_stop() const;
};

// Does not disturb the thread.
std::optional<BlockedCall> blocked_call(const Process& process, pid_t thread);

// Stops the thread for as long as `look` takes, unless `may_stop`, asked at the last moment, says no.
// Returns 0, ECANCELED in that case, or why the thread could not be stopped.
int while_stopped(pid_t thread, const std::function<bool()>& may_stop,
                  const std::function<void(const user_regs_struct&)>& look);

}  // namespace coshim::inspect
