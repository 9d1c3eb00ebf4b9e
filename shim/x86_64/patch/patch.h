// patch.h: routes the `syscall` instructions of libc and the loader to one entry point.
//
// Each site jumps to a stub, drawn in stubs.h. The entry is called 128 bytes below the site's stack
// pointer, with the registers of the system call and r11 holding the address just after the original
// instruction. It returns rcx == 0 and the result in rax, or rcx != 0 and the call's number in rax to
// have the stub make the call. It must preserve the flags, all other general registers and xmm0-15.
//
// Left as they are: rt_sigreturn, and sites in functions that use wider or other registers than those.
#pragma once

#include <cstdint>
#include <optional>

namespace coshim::patch {

struct Refusal {
  const char* reason;
  uintptr_t address;
};

// Patches both objects completely, or changes nothing. Once it has succeeded, also in the parent of a
// fork, it succeeds at once. The process must have one thread, with signals blocked. `entry` must be
// ready: libc's calls reach it even before this returns.
std::optional<Refusal> patch_libc(void (*entry)());

// The rest is safe in signal handlers.

// Also true of the jump in padding by which a cramped site reaches its stub. Its original address is that
// of the `syscall`.
bool in_stub(uintptr_t pc);

// For a stub's `syscall`, the point just after it, or a relocated instruction: the address that it had
// in libc. Any other pc is returned unchanged.
uintptr_t original_address(uintptr_t pc);

// The inverse: where to resume in place of an original address. A site's `syscall` gives the start of
// the stub's call sequence, so that a restarted call reaches the entry again.
uintptr_t resume_address(uintptr_t pc);

}  // namespace coshim::patch
