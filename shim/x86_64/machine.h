// What the preload needs of x86-64. Another processor's folder must provide the same.
#pragma once

#include <linux/audit.h>

#include <atomic>
#include <cstdint>
#include <new>

#include "asm/x86_64/accept.h"
#include "asm/x86_64/gate.h"
#include "asm/x86_64/instructions.h"
#include "asm/x86_64/kernel_thread.h"
#include "asm/x86_64/notice.h"
#include "shim/x86_64/patch/stubs.h"
#include "shim/x86_64/registers.h"
#include "shim/x86_64/thread_state.h"

namespace coshim::arch {

inline constexpr uint32_t kAuditArchitecture = AUDIT_ARCH_X86_64;
inline constexpr char kVdsoClock[] = "__vdso_clock_gettime";
// Around the thread pointer: the ends of the thread-local storage and of glibc's control block that meet.
inline constexpr ptrdiff_t kHotThreadOffset = -256;
inline constexpr size_t kHotThreadBytes = 1088;

// Checks that the kernel has what threads need to move between kernel threads, and frees the caller
// to. Returns what stands in the way, or null.
const char* prepare();
// For a process that stays native after all.
void undo_prepare();

// Once the runtime is sure to start: sets glibc's __rseq_size to 0, which says that rseq(2) is not in use.
void disown_restartable_sequences();

// Rewrites libc so that its calls reach `server`, for threads that have a gate caller: a thread-local pointer
// to the runtime's record of the thread. Signals must be blocked. The refusal has no reason if all went well.
struct Refusal {
  const char* reason = nullptr;
  const void* address = nullptr;
};
Refusal route_libc_calls(GateServer* server);

// For memory that the caller can read: whether it needs its right to a protection key for that.
bool is_under_protection_key(const void* address);

// Before the next two are used.
void find_libc_wrappers();
// Whether the call before this address is made by a wrapper of libc's, and not by syscall() or other code.
bool is_libc_wrapper(uintptr_t site);
// libc's own syscall(), whatever is preloaded.
long libc_syscall(long number);

inline const Call& call_in(GateFrame& frame) {
  frame.call[0] = static_cast<int>(frame.call[0]);  // The kernel ignores the upper half.
  return *reinterpret_cast<const Call*>(frame.call);
}
// Lays a frame out as if its thread had entered the gate with this stack pointer.
inline GateFrame* copy_frame(const GateFrame& frame, char* stack_top) {
  return new (reinterpret_cast<GateFrame*>(stack_top - COSHIM_RED_ZONE) - 1) GateFrame(frame);
}

// Syscall User Dispatch, for the calling kernel thread: a `syscall` outside this library raises SIGSYS.
long trap_foreign_calls(bool enabled);
bool is_runtime_code(uintptr_t address);
// Where a seccomp filter sees this library's calls come from. Those from elsewhere in it stand in for the
// program's.
struct CallSites {
  struct {
    uintptr_t start, end;
  } library;
  uintptr_t for_runtime[3];  // clone's is in both lists
  uintptr_t for_program[3];
};
CallSites call_sites();

inline void* thread_pointer() { return x86_64::thread_pointer(); }

// The ABI has a thread pointer point to itself.
inline bool is_thread_pointer(uintptr_t address) {
  uintptr_t first_word = 0;
  return copy_in(first_word, reinterpret_cast<void*>(address)) && first_word == address;
}
// For arch_prctl: what follows "a thread" if the call changes state that is not switched, or else null.
const char* unswitched_state_in(const Call& call);
// The same, for a call that lets every thread use such state.
const char* unswitched_state_allowed_by(const Call& call);

inline void* gate_caller() { return coshim_gate_caller; }
inline void set_gate_caller(void* caller) { coshim_gate_caller = caller; }
// The same, in another thread's storage.
void set_gate_caller(void* caller, void* thread_pointer);

// Processors differ in the order of clone's last two arguments.
inline constexpr int kCloneChildId = 3;
inline constexpr int kCloneThreadPointer = 4;

inline long clone(const void* call, void (*entry)(void*), void* argument) {
  return coshim_clone(call, entry, argument);
}

// Makes a system call that a kick can end. If `stop` is already set, it makes none and returns `stopped`.
inline long stoppable_call(const void* call, const std::atomic<bool>& stop, long stopped) {
  return coshim_stoppable_call(call, &stop, stopped);
}

// The rest is for a signal handler, and concerns what the signal interrupted.

inline uintptr_t instruction_pointer(const ucontext_t& context) { return context.uc_mcontext.gregs[REG_RIP]; }
inline char* lowest_live_address(const ucontext_t& context) {
  return reinterpret_cast<char*>(context.uc_mcontext.gregs[REG_RSP] - COSHIM_RED_ZONE);
}
using patch::in_stub;
// Whether a thread that is stopped here resumes in a stub.
inline bool leads_to_stub(uintptr_t place) { return in_stub(place) || patch::resume_address(place) != place; }
// Makes coshim_user_copy return false. False if the thread was not in it.
bool abandon_user_copy(ucontext_t& context);
// Lets an access that faulted only for being misaligned go ahead. False if that was not the cause.
bool excuse_misalignment(ucontext_t& context, const siginfo_t& info);
// Makes stoppable_call return a restart code, unless the kernel has finished the call.
void stop_call(ucontext_t& context);
bool is_after_stoppable_call(const ucontext_t& context);
// After a trapped `syscall`: has `serve` answer it, or goes back to the instruction.
void serve_trapped_call(ucontext_t& context, long (*serve)(const Call&));
void repeat_trapped_call(ucontext_t& context);

}  // namespace coshim::arch
