#include "shim/co/routine.h"

#include <cerrno>
#include <csignal>

#include "core/message.h"
#include "shim/co/home.h"

namespace coshim::co {
namespace {

void run(void* routine) {
  Routine& self = *static_cast<Routine*>(routine);
  self.update_hooks();
  self.result = self.function(self.argument);
  self.state = State::kFinished;
  self.suspend();
}

}  // namespace

uint64_t signal_mask() {
  uint64_t mask = 0;
  raw::call(SYS_rt_sigprocmask, SIG_BLOCK, nullptr, &mask, sizeof mask);
  return mask;
}

int fail(int error) {
  errno = error;
  return -1;
}

int refuse(int error, const char* call, const char* why) {
  say(call, ": ", why);
  return fail(error);
}

}  // namespace coshim::co

using coshim::co::Homes;
using coshim::co::State;

bool stCoRoutine_t::rewind() {
  exceptions = {};
  error_number = 0;
  call = nullptr;
  if (is_on_shared_stack) {
    const bool is_ready = context.start_on(*shared.stack, coshim::co::run, this);
    state = is_ready ? State::kSuspended : State::kFinished;
    return is_ready;
  }
  context.start_on(stack.top, coshim::co::run, this);
  state = State::kSuspended;
  return true;
}

long stCoRoutine_t::begin_waiting() {
  // A signal handler that interrupts the library gets libc's own calls.
  coshim::hooked_task = nullptr;
  is_in_library = true;
  return Homes::peek()->prepare();
}

void stCoRoutine_t::end_waiting() {
  interrupted.store(false, std::memory_order_relaxed);
  is_in_library = was_resumed_early = is_restarting = false;
  if (is_abandoned) [[unlikely]] {
    is_abandoned = false;
    state = State::kSuspended;
    suspend();
  }
  update_hooks();
}
