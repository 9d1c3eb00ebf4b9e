#include "shim/x86_64/queue_entry.h"

#include <ucontext.h>

#include "shim/queue/queue.h"
#include "shim/threads/signals/actions.h"
#include "shim/x86_64/machine.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the loader's name
extern "C" void* __libc_stack_end;

namespace coshim::queue {
namespace {

long (*serve_trap)(const Call&) = nullptr;
void (*end_run)() = nullptr;

GateAnswer serve_gate(void*, GateFrame* frame) {
  frame->call[0] = static_cast<int>(frame->call[0]);  // The kernel ignores the upper half.
  const auto& call = *reinterpret_cast<const Call*>(frame->call);
  const std::optional<long> result = serve(call);
  return result ? GateAnswer{*result, 0} : GateAnswer{call.number, 1};
}

void on_signal(int signal, siginfo_t* info, void* context) {
  if (signal != SIGSYS || info->si_arch != machine::kAuditArchitecture) end_run();
  greg_t* r = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
  r[REG_RAX] = serve_trap(
      Call::of(info->si_syscall, r[REG_RDI], r[REG_RSI], r[REG_RDX], r[REG_R10], r[REG_R8], r[REG_R9]));
}

}  // namespace

uintptr_t end_of_main_stack() { return reinterpret_cast<uintptr_t>(__libc_stack_end); }

bool open_gate() {
  if (machine::route_libc_calls(serve_gate).reason) return false;
  machine::set_gate_caller(&serve_trap);
  return true;
}

void close_gate() { machine::set_gate_caller(nullptr); }

bool trap_every_call(long (*serve)(const Call&), void (*give_up)()) {
  using namespace threads;
  serve_trap = serve;
  end_run = give_up;
  close_gate();
  const SignalSet handled = kFaultSignals | bit_of(SIGALRM) | bit_of(SIGPROF);
  const Action action = {on_signal, SA_SIGINFO | Action::kHasRestorer, coshim_signal_restorer, 0};
  for_each_signal(handled, [&](int signal) {
    raw::call(SYS_rt_sigaction, signal, &action, nullptr, sizeof action.mask);
  });
  set_kernel_mask(kAllSignals & ~handled);
  return machine::trap_foreign_calls(true) == 0;
}

}  // namespace coshim::queue
