#include "shim/x86_64/overlap_entry.h"

#include "shim/overlap/calls.h"
#include "shim/x86_64/machine.h"

// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming): the loader's name
extern "C" void* __libc_stack_end;

namespace coshim::overlap {
namespace {

GateAnswer serve_gate(void* caller, GateFrame* frame) {
  frame->call[0] = static_cast<int>(frame->call[0]);  // The kernel ignores the upper half.
  const auto& call = *reinterpret_cast<const Call*>(frame->call);
  const long result = serve_from_libc(*static_cast<Connection*>(caller), call);
  return result == -kDeclined ? GateAnswer{call.number, 1} : GateAnswer{result, 0};
}

}  // namespace

analysis::AcceptSite site_of(const AcceptCaller& caller) {
  return {.return_address = caller.return_address,
          .stack_pointer = reinterpret_cast<uintptr_t>(&caller + 1),
          .rbx = caller.rbx,
          .rbp = caller.rbp,
          .r12 = caller.r12,
          .r13 = caller.r13,
          .r14 = caller.r14,
          .r15 = caller.r15,
          .stack_end = reinterpret_cast<uintptr_t>(__libc_stack_end)};
}

const char* open_gate() { return arch::route_libc_calls(serve_gate).reason; }

void route_calls_to(Connection* connection) {
  hooked_task = connection;
  arch::set_gate_caller(connection);
}

char* lowest_live_address(const ucontext_t& context) {
  return reinterpret_cast<char*>(context.uc_mcontext.gregs[REG_RSP] - COSHIM_RED_ZONE);
}

}  // namespace coshim::overlap
