// Where a thread's registers lie while it is in the runtime, for shim/inspect to pass on.
#pragma once

#include <ucontext.h>

#include <array>

#include "asm/x86_64/context_frame.h"
#include "asm/x86_64/gate.h"

namespace coshim::arch {

// Offsets by DWARF's register numbers, or 0 for one that is not saved.
using SavedAt = std::array<uint16_t, 17>;

constexpr SavedAt callee_saved(uint16_t rbx, uint16_t rbp, uint16_t r12, uint16_t r13, uint16_t r14,
                               uint16_t r15, uint16_t rip) {
  return {0, 0, 0, rbx, 0, 0, rbp, 0, 0, 0, 0, 0, r12, r13, r14, r15, rip};
}

inline constexpr SavedAt kSavedInContext =
    callee_saved(CONTEXT_RBX, CONTEXT_RBP, CONTEXT_R12, CONTEXT_R13, CONTEXT_R14, CONTEXT_R15, CONTEXT_RIP);
inline constexpr uint16_t kContextBytes = CONTEXT_RIP + 8;

inline constexpr SavedAt kSavedInGate =
    callee_saved(COSHIM_GATE_SAVED, COSHIM_GATE_SAVED + 8, COSHIM_GATE_SAVED + 16, COSHIM_GATE_SAVED + 24,
                 COSHIM_GATE_SAVED + 32, COSHIM_GATE_SAVED + 40, COSHIM_GATE_SITE);
inline constexpr uint16_t kRedZone = COSHIM_RED_ZONE;

// From the start of a ucontext_t.
inline constexpr SavedAt kSavedInTrap = [] {
  SavedAt at = {REG_RAX, REG_RDX, REG_RCX, REG_RBX, REG_RSI, REG_RDI, REG_RBP, REG_RSP, REG_R8,
                REG_R9,  REG_R10, REG_R11, REG_R12, REG_R13, REG_R14, REG_R15, REG_RIP};
  for (uint16_t& each : at) each = offsetof(ucontext_t, uc_mcontext.gregs) + each * sizeof(greg_t);
  return at;
}();

// Of the stubs that patch/stubs.h draws: their `jmp`, and the size of their `jrcxz`.
inline constexpr uint16_t kStubJump = 0xe9, kStubBranchBytes = 2;

}  // namespace coshim::arch
