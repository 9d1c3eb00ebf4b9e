#include "shim/queue/entry.h"

#include "shim/arch/arch.h"
#include "shim/io/signals.h"
#include "shim/queue/queue.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the loader's name
extern "C" void* __libc_stack_end;

namespace coshim::queue {
namespace {

long (*serve_trap)(const Call&) = nullptr;
void (*end_run)() = nullptr;

GateAnswer serve_gate(void*, GateFrame* frame) {
  const Call& call = arch::call_in(*frame);
  const std::optional<long> result = serve(call);
  return result ? GateAnswer{*result, 0} : GateAnswer{call.number, 1};
}

void on_signal(int signal, siginfo_t* info, void* context) {
  if (signal != SIGSYS || info->si_arch != arch::kAuditArchitecture) end_run();
  arch::serve_trapped_call(*static_cast<ucontext_t*>(context), serve_trap);
}

}  // namespace

uintptr_t end_of_main_stack() { return reinterpret_cast<uintptr_t>(__libc_stack_end); }

bool open_gate() {
  if (arch::route_libc_calls(serve_gate).reason) return false;
  arch::set_gate_caller(&serve_trap);
  return true;
}

void close_gate() { arch::set_gate_caller(nullptr); }

bool trap_every_call(long (*serve)(const Call&), void (*give_up)()) {
  serve_trap = serve;
  end_run = give_up;
  close_gate();
  const SignalSet handled = kFaultSignals | bit_of(SIGPROF);
  const Action action = {on_signal, SA_SIGINFO | Action::kHasRestorer, coshim_signal_restorer, 0};
  for_each_signal(handled, [&](int signal) {
    raw::call(SYS_rt_sigaction, signal, &action, nullptr, sizeof action.mask);
  });
  set_kernel_mask(kAllSignals & ~handled);
  return arch::trap_foreign_calls(true) == 0;
}

}  // namespace coshim::queue
