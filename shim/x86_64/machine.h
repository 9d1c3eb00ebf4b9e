// What the runtime needs of x86-64, apart from saved registers and the ways in.
#pragma once

#include <linux/audit.h>

#include <array>
#include <atomic>
#include <cstdint>

#include "asm/x86_64/gate.h"
#include "asm/x86_64/instructions.h"
#include "asm/x86_64/kernel_thread.h"

namespace coshim::machine {

inline constexpr uint32_t kAuditArchitecture = AUDIT_ARCH_X86_64;

// Checks that the kernel has what threads need to move between kernel threads, and frees the caller
// to. Returns what stands in the way, or null.
const char* prepare();

// Rewrites libc so that its calls reach `server`, for threads that have a gate caller. Signals must be
// blocked. The refusal has no reason if all went well.
struct Refusal {
  const char* reason = nullptr;
  const void* address = nullptr;
};
Refusal route_libc_calls(GateAnswer (*server)(void* caller, GateFrame* frame));

// Syscall User Dispatch, for the calling kernel thread: a `syscall` outside this library raises SIGSYS.
long trap_foreign_calls(bool enabled);
bool is_runtime_code(uintptr_t address);
// The addresses after the instructions that make the runtime's own calls, as opposed to the program's.
std::array<uintptr_t, 3> runtime_call_sites();

inline void* thread_pointer() { return x86_64::thread_pointer(); }

inline void* gate_caller() { return coshim_gate_caller; }
inline void set_gate_caller(void* caller) { coshim_gate_caller = caller; }
// The same, in another thread's storage.
void set_gate_caller(void* caller, void* thread_pointer);

// What a thread has in the processor beyond a context.
inline constinit bool has_protection_keys = false;

inline void load_thread_state(void* thread_pointer, uint32_t key_rights) {
  x86_64::set_thread_pointer(thread_pointer);
  if (has_protection_keys && x86_64::key_rights() != key_rights) x86_64::set_key_rights(key_rights);
}

inline void save_thread_state(uint32_t& key_rights) {
  if (has_protection_keys) key_rights = x86_64::key_rights();
}

inline long clone(const void* call, void (*entry)(void*), void* argument) {
  return coshim_clone(call, entry, argument);
}

inline long stoppable_call(const void* call, const std::atomic<bool>& stop, long stopped) {
  return coshim_stoppable_call(call, &stop, stopped);
}

}  // namespace coshim::machine
