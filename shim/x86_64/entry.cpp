#include "shim/x86_64/entry.h"

#include <dlfcn.h>
#include <unistd.h>

#include <cstring>

#include "shim/threads/dispatch.h"
#include "shim/threads/worker.h"
#include "shim/x86_64/code/module.h"
#include "shim/x86_64/machine.h"
#include "shim/x86_64/registers.h"
#include "shim/x86_64/trap.h"

namespace coshim::threads {
namespace {

constinit code::Range libc_code;
constinit code::Range syscall_function;
decltype(syscall)* libc_syscall = nullptr;

[[gnu::noinline]] GateAnswer leave_slowly(Thread& self, long result, long number) {
  for (;;) {
    if (result == -kNeedsRegisters) return {number, 1};
    if (self.worker().should_preempt) preempt(self);
    if (self.is_signalled(WaitReason::kNone) || is_restart(result)) {
      self.has_result = true;
      self.result = result;
      return {number, 1};
    }
    if (try_to_leave_runtime(self)) return {result, 0};
  }
}

GateAnswer leave(Thread& self, long result, long number) {
  if (result > -kRestartIfAllowed && try_to_leave_runtime(self)) [[likely]]
    return {result, 0};
  return leave_slowly(self, result, number);
}

GateAnswer serve_gate(void* caller, GateFrame* frame) {
  auto& self = *static_cast<Thread*>(caller);
  self.in_runtime.store(true, std::memory_order_relaxed);
  std::atomic_signal_fence(std::memory_order_seq_cst);
  self.frame = frame;
  frame->call[0] = static_cast<int>(frame->call[0]);  // The kernel ignores the upper half.
  const auto& call = *reinterpret_cast<const Call*>(frame->call);
  // A signal that came while the thread was on its way in is delivered first.
  if (self.interrupted.load(std::memory_order_relaxed)) [[unlikely]] {
    if (self.has_result) return {call.number, 1};
    if (self.is_signalled(WaitReason::kNone)) return leave(self, -kRestartAlways, call.number);
  }
  return leave(self, dispatch(self, call), call.number);
}

[[noreturn]] void return_through_gate(void* thread) {
  auto& self = *static_cast<Thread*>(thread);
  GateFrame* frame = self.frame;
  const auto [value, declined] = leave(self, 0, SYS_getpid);
  coshim_leave_gate(value, declined, frame);
}

}  // namespace

bool open_gate() {
  if (const auto [reason, address] = machine::route_libc_calls(serve_gate); reason) {
    go_native(Line("libc's code cannot be patched: ", reason, " at ", address));
    return false;
  }
  libc_syscall =
      reinterpret_cast<decltype(syscall)*>(dlsym(dlopen("libc.so.6", RTLD_LAZY | RTLD_NOLOAD), "syscall"));
  const auto address = reinterpret_cast<uintptr_t>(libc_syscall);
  if (const auto libc = code::Module::containing(address)) {
    libc_code = libc->range_of(*libc->segment_at(address));
    syscall_function = libc->function_at(address).value_or(code::Function{});
  }
  return true;
}

void enter_program(Thread& main) {
  machine::set_gate_caller(&main);
  main.in_runtime = false;
  // Any call will do: a signal that is waiting is delivered on the way out of it.
  getpid();
}

// Handlers start from a trap, so one is borrowed: a call that does nothing is given this result.
long leave_by_libc(Thread& self, long result) {
  const auto [value, declined] = leave_slowly(self, result, SYS_gettid);
  if (!declined) return value;
  self.interrupted = true;
  const int saved_errno = errno;
  long answer = libc_syscall(SYS_gettid);
  if (answer == -1) answer = -std::exchange(errno, saved_errno);
  // If the borrowed call has been restarted, the program's must be.
  return is_restart(result) && answer > 0 ? -kRestartAlways : answer;
}

bool prepare_first_return(Thread& parent, Thread& child, char* stack_top) {
  machine::set_gate_caller(&child, child.thread_pointer);
  machine::save_thread_state(child.key_rights);
  if (parent.registers) {
    child.registers = parent.registers->copy();
    if (!child.registers) return false;
    child.registers->set_result(0);
    child.registers->set_stack_pointer(reinterpret_cast<uintptr_t>(stack_top));
    child.context.start_on(
        child.registers->stack_top(), [](void* self) { leave_trap(*static_cast<Thread*>(self), -1); },
        &child);
    return true;
  }
  child.frame = reinterpret_cast<GateFrame*>(stack_top - COSHIM_RED_ZONE) - 1;
  std::memcpy(child.frame, parent.frame, sizeof(GateFrame));
  child.context.start_on(child.frame, return_through_gate, &child);
  return true;
}

bool is_raw_call(const Thread& self) {
  const uintptr_t site = self.registers ? self.registers->instruction_pointer() : self.frame->site;
  return !libc_code.contains(site) || syscall_function.contains(site);
}

}  // namespace coshim::threads
